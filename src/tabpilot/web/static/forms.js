// Every form with data-api="METHOD URL" sends its fields as JSON. Then it shows the answer's html in the element that
// data-into names, or goes to data-then (where {id} is the answer's), or else loads the page again.
// data-confirm asks first, data-busy says what is going on, and data-auto sends it on "load" or on "change".

import { call, upload } from "./api.js";
import { draw } from "./charts.js";

// A field named "dataset" hides a form's own property of that name.
const option = (form, name) => form.getAttribute(`data-${name}`);

// A field's name is its path, with dots. data-key adds one more step, and data-list makes it an item of a list.
// Blank fields are left out, unless they have data-changed: those are sent only if the user has changed them.
export function valuesOf(form) {
  const values = {};
  for (const field of form.elements) {
    const unticked = ["checkbox", "radio"].includes(field.type) && !field.checked;
    const idle = "changed" in field.dataset ? field.value === field.defaultValue : field.value === "";
    if (!field.name || field.type === "file" || field.matches(":disabled") || unticked || idle) continue;
    const path = [...field.name.split("."), ...("key" in field.dataset ? [field.dataset.key] : [])], last = path.pop();
    const parent = path.reduce((object, step) => (object[step] ??= Object.create(null)), values);
    const isJson = "json" in field.dataset, isNumber = ["number", "range"].includes(field.type);
    const value = isJson ? JSON.parse(field.value) : isNumber ? field.valueAsNumber : field.value;
    parent[last] = "list" in field.dataset ? [...new Set([...(parent[last] ?? []), value])] : value;
  }
  return values;
}

function note(form, kind, text) {
  const box = form.querySelector(".status") ?? document.querySelector("#notice");
  box.dataset.kind = text ? kind : "";
  box.textContent = text;
  if (kind === "error" && text) box.scrollIntoView({ block: "nearest" });
}

function confirmed(form) {
  const dialog = document.querySelector("#confirm");
  dialog.querySelector("p").textContent = option(form, "confirm");
  dialog.querySelector("[value=yes]").textContent = option(form, "confirm-with");
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => dialog.open || resolve(dialog.returnValue === "yes")));
}

async function answerTo(form) {
  const [method, url] = option(form, "api").split(" "), values = valuesOf(form), say = (text) => note(form, "busy", text);
  const picker = form.querySelector("input[type=file][name]");
  if (picker?.name === "file") return upload(picker.files[0], values, say);
  if (picker?.files.length) {
    const dataset = await upload(picker.files[0], {}, say), list = form.querySelector(`select[name=${picker.name}]`);
    list.add(new Option(dataset.name, dataset.id, false, true), 1); // So that a second try does not upload it again.
    picker.value = "";
    values[picker.name] = dataset.id;
  }
  if (picker && !values[picker.name]) throw new Error("Choose a file or a data set first.");
  say(option(form, "busy") ?? "");
  return call(method, url, values);
}

// A form with data-stay is itself the display: it keeps what was accepted, and goes back to that after a refusal.
function remember(form) {
  for (const one of form.querySelectorAll("option")) one.defaultSelected = one.selected;
}

async function send(form) {
  if (form.ariaBusy === "true") return void (form.stale = Boolean(option(form, "auto")));
  if (option(form, "confirm") && !(await confirmed(form))) return;
  const target = option(form, "into") && document.querySelector(option(form, "into"));
  form.ariaBusy = "true";
  try {
    const answer = await answerTo(form);
    if (target) {
      target.innerHTML = answer.html; // The server has escaped it.
      prepare(target);
    } else if (option(form, "then")) location.assign(option(form, "then").replace("{id}", (answer?.[0] ?? answer)?.id));
    else if (form.hasAttribute("data-stay")) remember(form);
    else location.reload();
    note(form, "busy", "");
  } catch (error) {
    target?.replaceChildren();
    if (form.hasAttribute("data-stay")) form.reset();
    note(form, "error", error.message);
  }
  form.ariaBusy = "false";
  if (form.stale) {
    form.stale = false;
    send(form);
  }
}

export function prepare(root) {
  draw(root);
  for (const form of root.querySelectorAll("form[data-auto~=load]")) send(form);
}

document.addEventListener("submit", (event) => {
  if (!option(event.target, "api")) return;
  event.preventDefault();
  send(event.target);
});

document.addEventListener("change", ({ target }) => {
  const source = target.closest(".source"); // A file or a data set: choosing one clears the other.
  for (const other of source?.querySelectorAll("input, select") ?? []) if (other !== target) other.value = "";
  if (target.form?.matches("[data-auto~=change]")) target.form.requestSubmit();
});

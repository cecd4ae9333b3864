// The form for a new experiment: which fields suit the goal, the dials, and the preview of the plan.

import { call } from "./api.js";
import { valuesOf } from "./forms.js";

const form = document.querySelector("#new"), preview = document.querySelector("#preview");
let waiting, busy, asked;

function element(tag, textContent, className = "") {
  return Object.assign(document.createElement(tag), { textContent, className });
}

function arrange() {
  const goal = form.querySelector("[data-goal]:checked").dataset.goal;
  for (const part of form.querySelectorAll("[data-goals]")) {
    part.hidden = part.disabled = !part.dataset.goals.split(" ").includes(goal);
  }
  for (const dial of form.querySelectorAll(".dial")) {
    const range = dial.querySelector("[type=range]"), [value, words] = JSON.parse(dial.dataset.stops)[range.value];
    dial.querySelector("[type=hidden]").value = value ?? "";
    dial.querySelector("output").textContent = range.ariaValueText = words;
  }
}

async function described(values) {
  if (form.querySelector("[required]:invalid")) return [element("p", "Choose what to predict, and the plan will appear here.", "muted")];
  try {
    const { plan, findings } = await call("POST", "/api/experiments/preview", values), list = element("dl", "", "plan");
    for (const [, name, text] of plan.map((line) => line.match(/^(?:([^:]*): )?(.*)$/s))) {
      list.append(element("dt", name ?? ""), element("dd", text));
    }
    return [list, ...findings.slice(0, 6).map((finding) => element("div", finding.message, finding.level))];
  } catch (error) {
    return [element("div", error.message, "error")];
  }
}

// One question at a time, and another afterwards if the form has changed meanwhile.
async function showPlan() {
  const { name, ...values } = valuesOf(form), question = JSON.stringify(values);
  if (busy || question === asked) return;
  [busy, asked, preview.ariaBusy] = [true, question, "true"];
  preview.replaceChildren(...(await described(values)));
  [busy, preview.ariaBusy] = [false, "false"];
  showPlan();
}

form.addEventListener("input", () => {
  arrange();
  clearTimeout(waiting);
  waiting = setTimeout(showPlan, 250);
});
form.elements.dataset.addEventListener("change", ({ target }) => {
  const query = new URLSearchParams(location.search);
  query.set("dataset", target.value);
  location.search = query;
});
addEventListener("pageshow", () => {
  arrange();
  showPlan();
});

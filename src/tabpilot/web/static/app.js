// What every page needs.

import { prepare } from "./forms.js";
import { watch } from "./live.js";

function summarise(picker) {
  const filled = [...picker.querySelectorAll("input:checked, input[type=number], select")].filter((one) => one.value);
  const names = filled.map(({ dataset, value, labels }) => ("key" in dataset ? `${dataset.key}: ${value}` : labels[0].textContent.trim()));
  picker.querySelector("summary span").textContent = names.join(", ") || picker.dataset.blank;
}

document.addEventListener("change", async ({ target }) => {
  if (target.closest(".picker")) summarise(target.closest(".picker"));
  if (target.dataset.fills && target.files.length) {
    document.querySelector(target.dataset.fills).value = await target.files[0].text();
  }
});

document.addEventListener("click", async ({ target }) => {
  // A menu stays open under a dialog, so that the focus has somewhere to go back to.
  for (const menu of target.closest("dialog") ? [] : document.querySelectorAll(".menu[open]")) {
    menu.open = menu.contains(target) && !target.href;
  }
  if (target.dataset.opens) document.querySelector(target.dataset.opens).showModal();
  if ("closes" in target.dataset) target.closest("dialog").close();
  if (target.dataset.copies) {
    await navigator.clipboard.writeText(document.querySelector(target.dataset.copies).textContent);
    target.textContent = "Copied";
    setTimeout(() => (target.textContent = "Copy"), 1500);
  }
});

document.addEventListener("keydown", ({ key }) => {
  const menu = document.querySelector(".menu[open]");
  if (key !== "Escape" || !menu || document.querySelector("dialog[open]")) return;
  menu.open = false;
  menu.querySelector("summary").focus();
});

document.querySelectorAll(".picker").forEach(summarise);
const watched = document.querySelector("[data-watch]");
if (watched) watch(watched.dataset.watch);
prepare(document);

// Light or dark: as the system has it, until a person chooses.

import { $ } from "./dom.js";

const THEME = "cmape theme";
const system = matchMedia("(prefers-color-scheme: dark)");
const dark = () => (localStorage.getItem(THEME) ?? (system.matches ? "dark" : "light")) === "dark";

function apply() {
  document.documentElement.dataset.theme = dark() ? "dark" : "light";
  $("theme").textContent = dark() ? "Light theme" : "Dark theme";
}

$("theme").onclick = () => {
  localStorage.setItem(THEME, dark() ? "light" : "dark");
  apply();
};
system.onchange = apply;
apply();

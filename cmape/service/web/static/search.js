// Finding a node or link by a part of its name.

import { $, button, empty, h, render, text } from "./dom.js";

const MOST_FOUND = 8;

/** `items` gives all that can be found, and `choose` takes the one that was. */
export function offerSearch(items, choose) {
  const [input, list] = [$("search"), $("found")];

  function clear() {
    input.value = "";
    render(list);
  }

  input.oninput = () => {
    const wanted = input.value.trim().toLowerCase();
    if (!wanted) return render(list);
    const rank = ({ name }) => (name.toLowerCase() === wanted ? -1 : name.toLowerCase().indexOf(wanted));
    const found = items().filter(({ name }) => name.toLowerCase().includes(wanted)).sort((a, b) => rank(a) - rank(b));
    const row = (item) => button([text(item.name), h("span", { class: "muted" }, item.kind)], () => (choose(item), clear()));
    render(list, found.length ? found.slice(0, MOST_FOUND).map(row) : empty("Nothing has such a name."));
  };

  $("finder").onkeydown = (event) => {
    const stops = [input, ...list.querySelectorAll("button")];
    const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (move) stops.at((stops.indexOf(event.target) + move) % stops.length).focus();
    else if (event.key === "Enter" && event.target === input) stops[1]?.click();
    else if (event.key === "Escape") input.focus(), clear();
    else return;
    event.preventDefault();
  };

  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target.matches("input, select, dialog *") || !input.checkVisibility()) return;
    event.preventDefault();
    input.focus();
  });
}

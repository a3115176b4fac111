// Finding a node or link by a part of its name. With no name, what is down or busiest is offered.

import { $, button, empty, h, render, text } from "./dom.js";
import { percent } from "./words.js";

const MOST_FOUND = 8;

/** `items` gives all that can be found, and `choose` takes the one that was. */
export function offerSearch(items, choose) {
  const [input, list] = [$("search"), $("found")];

  function row(item) {
    const note = item.kind === "link" && item.state === "up" ? percent(item.utilisation) : item.state;
    const label = [text(item.name), h("span", { class: "muted" }, `${item.kind}, ${note}`)];
    const chosen = () => {
      input.value = "";
      choose(item);
    };
    return button(label, chosen, { tabindex: -1 });
  }

  input.oninput = input.onfocus = () => {
    const wanted = input.value.trim().toLowerCase();
    const rank = ({ name }) => (name.toLowerCase() === wanted ? -1 : name.toLowerCase().indexOf(wanted));
    const trouble = (item) => (item.down ? 2 : (item.utilisation ?? -1));
    const found = items().filter(({ name }) => name.toLowerCase().includes(wanted));
    found.sort((a, b) => rank(a) - rank(b) || trouble(b) - trouble(a));
    render(list, found.length ? found.slice(0, MOST_FOUND).map(row) : empty("Nothing has such a name."));
  };

  $("finder").onkeydown = (event) => {
    const stops = [input, ...list.querySelectorAll("button")];
    const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (move) stops.at((stops.indexOf(event.target) + move) % stops.length).focus();
    else if (event.key === "Enter" && event.target === input) stops[1]?.click();
    else if (event.key === "Escape") $("map").focus();
    else return;
    event.preventDefault();
  };

  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target.matches("input, select, dialog *") || !input.checkVisibility()) return;
    event.preventDefault();
    input.focus();
  });
}

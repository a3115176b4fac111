// What is known of one node or link.

import { failOrHeal } from "./actions.js";
import { badge, button, h, text } from "./dom.js";
import { counted, percent, rate } from "./words.js";

const LINKS_SHOWN = 12;
const TONES = { up: "good", down: "bad", "cut off": "bad", silent: "warn", drained: "warn" };

const facts = (item) =>
  item.kind === "link" ? `${percent(item.utilisation)} of ${rate(item.capacity)}` : counted(item.links.length, "link");

export const describe = (item) => `${item.kind} ${item.name}: ${item.state}, ${facts(item)}`;

/** With `controls`, it has buttons that `pick` the item's neighbours, fail it if one `mayFail`, and say `closed`. */
export function card(item, controls) {
  const others = item.kind === "link" ? [item.a, item.b] : item.links.slice(0, LINKS_SHOWN);
  const chip = (other) => button(text(other.name), () => controls.pick(other), { class: "chip" });
  return h(
    "div",
    { class: controls ? "card" : "card passing" },
    h(
      "div",
      { class: "row" },
      h("strong", {}, text(item.name)),
      controls && button("×", controls.closed, { class: "quiet close", "aria-label": "Close" }),
    ),
    h("p", {}, badge(item.state, TONES[item.state]), " ", facts(item)),
    controls && h("div", { class: "chips" }, others.map(chip)),
    controls.mayFail && button(`${item.down ? "Heal" : "Fail"} this ${item.kind}`, () => failOrHeal(item)),
  );
}

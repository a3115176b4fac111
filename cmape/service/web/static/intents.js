// Each intent with its state, the broken ones first. One opens to say what it waits for.

import { brakeButton } from "./actions.js";
import { $, badge, button, empty, h, render, text } from "./dom.js";
import { braked } from "./header.js";
import { showOnly } from "./timeline.js";
import { counted, duration, number } from "./words.js";

const FEW = 3;

function details(intent, { overview, writes }) {
  const violation = ({ subject, since, why }) =>
    h(
      "li",
      {},
      h("strong", {}, text(subject.join(", ") || "Broken")),
      ` for ${duration(overview.now - since)}: `,
      text(why),
    );
  const unlisted = intent.broken - intent.violations.length;
  return h(
    "div",
    { class: "inside" },
    intent.description ? h("p", {}, text(intent.description)) : null,
    h("p", { class: "muted" }, `Priority ${intent.priority}, strategy ${intent.strategy}, ${intent.mode} mode`),
    intent.stopped && h("p", { class: "warn" }, "Paused ", braked(intent.stopped)),
    h("ul", {}, intent.violations.map(violation), unlisted > 0 && h("li", {}, `and ${number(unlisted)} more`)),
    h(
      "div",
      { class: "row" },
      button("Show its changes", () => showOnly(intent.name)),
      writes && brakeButton(intent.stopped, intent.name),
    ),
  );
}

function item(intent, view) {
  const summary = h(
    "summary",
    {},
    h("span", { class: "title" }, text(intent.name)),
    intent.strategy !== "plan" && h("span", { class: "tag" }, "learns"),
    intent.stopped && badge("paused", "warn"),
    intent.broken ? badge(`${number(intent.broken)} broken`, "bad") : badge("held", "good"),
  );
  return h(
    "details",
    { "data-key": intent.name, open: view.status.intents.length <= FEW },
    summary,
    details(intent, view),
  );
}

let order = [];

export function showIntents(view) {
  const { intents } = view.status;
  const urgency = (intent) => 2 * Boolean(intent.broken) + Boolean(intent.stopped);
  // Rows keep their places while somebody is among them.
  if (!$("intent-list").matches(":hover, :focus-within")) {
    order = intents.toSorted((a, b) => urgency(b) - urgency(a)).map((intent) => intent.name);
  }
  const sorted = intents.toSorted((a, b) => order.indexOf(a.name) - order.indexOf(b.name));
  $("intent-count").textContent = counted(intents.length, "intent");
  render(
    $("intent-list"),
    sorted.length ? sorted.map((intent) => item(intent, view)) : empty("No policy has an intent."),
  );
}

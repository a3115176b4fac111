// An intent's learning curve, against what the planner alone would have earned.

import { get } from "./api.js";
import { chart } from "./chart.js";
import { $, empty, h, render } from "./dom.js";
import { counted, number } from "./words.js";

const READ_EVERY = 5000;
const WINDOW = 20;

let learners = [];
let shown, chosen;
let readAt = -Infinity;

/** The mean of the last few values, at each decision. */
function smoothed(values) {
  const known = values.map((value, place) => [place + 1, value]).filter(([, value]) => value !== null);
  return known.map(([x], i) => {
    const recent = known.slice(Math.max(0, i + 1 - WINDOW), i + 1);
    return [x, recent.reduce((sum, [, value]) => sum + value, 0) / recent.length];
  });
}

function curve({ reward, baseline, differs }, intent) {
  if (!reward.length) return empty("No decision of this intent has been rewarded yet.");
  const lines = [
    { look: "baseline", name: "Planner alone", points: smoothed(baseline) },
    { look: "earned", name: "Earned", points: smoothed(reward) },
  ].filter(({ points }) => points.length);
  const figure = ({ name, points }) => `${name} ${number(points.at(-1)[1])}`;
  const [width, label] = [$("curve").clientWidth, `Mean reward: ${lines.map(figure).join(", ")}`];
  const showX = (x) => (x === reward.length ? "latest" : `${counted(reward.length - x, "decision")} ago`);
  const departures = differs.filter(Boolean).length;
  const note = departures
    ? `The learner differed in ${number(departures)} of ${reward.length}; there the planner's reward is estimated.`
    : intent.strategy === "plan"
      ? "The planner decides for this intent, so the two lines are one."
      : "The learner has agreed with the planner each time, so the two lines are one.";
  return [
    h(
      "ul",
      { class: "key" },
      lines.toReversed().map((line) => h("li", { class: line.look }, figure(line))),
    ),
    chart({ width, height: 230, lines, label, showX }),
    h("p", { class: "note muted" }, `Reward, as a running mean of ${WINDOW}. ${note}`),
  ];
}

/** Reads the curve only when it has grown. */
async function read() {
  const intent = learners.find(({ name }) => name === $("learner").value);
  const wanted = JSON.stringify([intent.name, intent.learning.rewards, $("curve").clientWidth]);
  if (wanted === shown || performance.now() < readAt + READ_EVERY) return;
  readAt = performance.now();
  const answer = await get("web/curve", { intent: intent.name });
  if (intent.name !== $("learner").value) return;
  render($("curve"), curve(answer, intent));
  shown = wanted;
}

export async function showLearning({ status }) {
  learners = status.intents.filter((intent) => intent.learning);
  $("learning").hidden = !learners.length;
  if (!learners.length) return;
  render(
    $("learner"),
    learners.map(({ name }) => h("option", { value: name, "data-key": name }, name)),
  );
  // Until a person chooses, it shows the longest curve, and by preference one where a learner decides.
  if (!chosen && document.activeElement !== $("learner")) {
    const interest = ({ learning, strategy }) => learning.rewards * (strategy === "plan" ? 1 : 10);
    const [most] = learners.toSorted((a, b) => interest(b) - interest(a));
    if ($("learner").value !== most.name) [$("learner").value, readAt] = [most.name, -Infinity];
  }
  await read();
}

$("learner").onchange = () => {
  [chosen, readAt] = [true, -Infinity];
  dispatchEvent(new Event("acted"));
};

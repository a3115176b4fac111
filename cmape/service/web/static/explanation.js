// Why a change was made, from the answer of `changes/ID/explanation`.

import { badge, h, table, text } from "./dom.js";
import { number } from "./words.js";

const VERDICTS = { allowed: "good", refused: "bad", "asked for approval": "warn" };

const known = (value) => (value === null || value === undefined ? "–" : number(value));

const aside = (words) => (words ? h("p", { class: "muted" }, text(words)) : null);

function broken({ subject, condition, words }) {
  const where = subject.length ? [" for ", text(subject.join(", "))] : null;
  return h("li", {}, h("code", {}, text(condition)), " did not hold", where, aside(words));
}

function plan({ choice, summary, predicted, learned, tries, chosen, why }) {
  const title = [h("code", {}, text(choice || summary)), " ", chosen && badge("chosen", "busy"), aside(why)];
  return [title, ...[predicted, learned, tries].map(known)];
}

function verdicts(guards) {
  const line = (alike) => {
    const [{ verdict, reason }] = alike;
    const names = alike.map(({ name }) => name).join(", ");
    return h("li", {}, badge(verdict, VERDICTS[verdict] ?? "plain"), " ", text(names), aside(reason));
  };
  return [...Map.groupBy(guards, ({ verdict, reason }) => `${verdict} ${reason}`).values()].map(line);
}

function outcome({ restored, left_out_by, reward, facts }) {
  const rows = facts.map(({ what, words }) => [h("code", {}, text(what)), text(words.before), text(words.observed)]);
  const state = left_out_by ? "no longer applied" : restored ? "held again" : "was still broken";
  const words = [
    restored !== null && h("li", {}, `The intent ${state}.`),
    reward && h("li", {}, `Reward: ${known(reward.predicted)} predicted, ${known(reward.observed)} observed.`),
  ].filter(Boolean);
  return (
    words.length + rows.length > 0 && [h("ul", {}, words), rows.length > 0 && table(["Fact", "Before", "After"], rows)]
  );
}

/** `section` makes one from its title and its body. */
export function explanation(why, section) {
  const valued = why.plans.some((each) => each.predicted !== null);
  const plans = valued
    ? table(["Plan", "Predicted", "Learned", "Tries"], why.plans.map(plan))
    : h(
        "ul",
        {},
        why.plans.map((each) => h("li", {}, plan(each)[0])),
      );
  const result = outcome(why.outcome);
  return [
    why.broken.length > 0 && section("What broke", h("ul", {}, why.broken.map(broken))),
    section("Why this plan", [h("p", {}, text(why.how)), (valued || why.plans.length > 1) && plans]),
    why.guards.length > 0 && section("Guards", h("ul", {}, verdicts(why.guards))),
    result && section("Outcome", result),
    why.missing.length > 0 && section("Not known", why.missing.map(aside)),
  ];
}

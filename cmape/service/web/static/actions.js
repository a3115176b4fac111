// What a person asks of the daemon, and the word on how it went.

import { post } from "./api.js";
import { $, button, h, render, text } from "./dom.js";

const SHOWN_FOR = { good: 3000, bad: 10_000 };
let timer;
const pending = new Set();

export function toast(words, tone) {
  // A modal dialog covers all that is outside it, and hides that from screen readers.
  const box = $("toast");
  ($("change").open ? $("change") : document.body).append(box);
  render(box, h("p", { class: tone }, text(words)));
  clearTimeout(timer);
  timer = setTimeout(() => render(box), SHOWN_FOR[tone]);
}

/** Sends a request once, however often it is clicked meanwhile. `said` puts the answer into words. */
async function act(path, body, said) {
  const request = JSON.stringify([path, body]);
  if (pending.has(request)) return;
  pending.add(request);
  try {
    toast(said(await post(path, body)), "good");
  } catch (failure) {
    const unknown = failure.status === 0 || failure.status === 503;
    toast(`${unknown ? "This may not have been done" : "Not done"}: ${failure.message}.`, "bad");
  } finally {
    pending.delete(request);
    dispatchEvent(new Event("acted"));
  }
}

/** The buttons for what can be done to a change now. */
export function changeButtons({ id, status }) {
  const said = (change) => `Change ${id} is ${change.status}${change.reason && `: ${change.reason}`}.`;
  const make = (label, tone) =>
    button(label, () => act(`changes/${id}/${label.toLowerCase()}`, undefined, said), {
      class: tone,
      "data-key": label,
      "aria-label": `${label} change ${id}`,
    });
  if (status === "proposed") return [make("Approve", "primary"), make("Reject")];
  return ["approved", "running", "done"].includes(status) ? [make("Undo")] : [];
}

/** Approves the proposals that the page has counted, and none that came since. */
export function approveAllButton(through) {
  const said = ({ changes }) => {
    const counts = Object.entries(changes).map(([status, count]) => `${count} ${status}`);
    return counts.length ? `Changes: ${counts.join(", ")}.` : "No change was proposed any more.";
  };
  return button("Approve all", () => act("proposals/approve", { through }, said), { "data-key": "all" });
}

/** For the whole loop, or for one intent. */
export function brakeButton(paused, intent) {
  const said = () => `${intent ?? "The loop"} is ${paused ? "resumed" : "paused"}.`;
  const label = `${paused ? "Resume" : "Pause"}${intent === undefined ? "" : " this intent"}`;
  return button(label, () => act(paused ? "resume" : "pause", { intent }, said), { class: paused ? "primary" : null });
}

export function failOrHeal({ kind, name, down }) {
  return act("simulation", { kind, name, up: down }, () => `The ${kind} ${name} ${down ? "is healed" : "has failed"}.`);
}

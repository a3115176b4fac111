// The daemon's state, the pause button, and a banner for whatever keeps the loop from working.

import { brakeButton } from "./actions.js";
import { forgetSession } from "./api.js";
import { $, badge, button, h, render, text } from "./dom.js";
import { clock } from "./words.js";

const MODES = {
  auto: "Changes run by themselves",
  approve: "Each change waits for a person",
  shadow: "Changes are only recorded",
};

export const braked = ({ by, at, reason }) => [
  "by ",
  text(by),
  ` since ${clock(at)}`,
  reason && [": ", text(reason)],
  ".",
];

function stateOf({ status, failure }) {
  if (failure) return failure.status ? ["not ready", "warn"] : ["away", "bad"];
  if (!status.ready) return [status.phase === "leading" ? "not ready" : status.phase, "warn"];
  return status.paused ? ["paused", "warn"] : status.blind ? ["blind", "bad"] : ["running", "good"];
}

function banners({ status, failure, heardAt }) {
  const banner = (tone, title, ...words) => h("p", { class: `banner ${tone}` }, h("strong", {}, title), " ", words);
  if (failure) {
    const title = failure.status ? `The daemon says: ${failure.message}.` : "The daemon is away.";
    return banner("bad", title, heardAt ? `This is how things were at ${clock(heardAt)}. ` : "", "Trying again.");
  }
  return [
    !status.ready && banner("warn", "Not ready:", text(status.trouble), "."),
    status.paused && banner("warn", "The loop is paused", braked(status.paused), " No new change starts."),
    status.blind && banner("bad", "The backend is silent,", "so nothing is decided."),
    status.reload_error ? banner("bad", "The last reload failed:", text(status.reload_error)) : null,
    status.clock_warning ? banner("warn", "The clock:", status.clock_warning) : null,
  ];
}

function logOut() {
  forgetSession();
  location.reload();
}

export function showHeader(view) {
  const { status, overview, caller, failure, writes } = view;
  const state = status || failure ? stateOf(view) : null;
  const waiting = status?.changes?.proposed;
  document.title = `${waiting ? `(${waiting}) ` : ""}cmape${state && state[1] !== "good" ? `: ${state[0]}` : ""}`;
  render(
    $("state"),
    state && badge(...state),
    status && h("span", { class: "tag", title: MODES[status.mode] }, `${status.mode} mode`),
    overview?.simulated && h("span", { class: "tag" }, "simulated"),
    caller && !caller.writes && h("span", { class: "tag", title: "This token may change nothing" }, "read only"),
  );
  render(
    $("controls"),
    caller && h("span", { class: "muted who" }, text(caller.name)),
    writes && brakeButton(status.paused),
    caller && button("Log out", logOut, { class: "quiet", "data-key": "out" }),
  );
  render($("banners"), state && banners(view));
}

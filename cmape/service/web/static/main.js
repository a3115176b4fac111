// Logs in, then polls the daemon and hands what it says to each panel.

import { toast } from "./actions.js";
import { Failure, forgetSession, get, hasSession, logInByCode, logInByToken } from "./api.js";
import { followChange } from "./change.js";
import { $ } from "./dom.js";
import { showFigures } from "./figures.js";
import { showHeader } from "./header.js";
import { showIntents } from "./intents.js";
import { showLearning } from "./learning.js";
import { showNetwork } from "./map.js";
import { showObjects } from "./objects.js";
import { showSlices } from "./slices.js";
import "./theme.js";
import { showTimeline } from "./timeline.js";

const POLL_EVERY = 1000;
const PANELS = [
  showFigures,
  showNetwork,
  showObjects,
  showTimeline,
  showIntents,
  showSlices,
  showLearning,
  followChange,
];
const main = document.querySelector("main");

let caller, mark, heardAt, loggingIn;
let wake = () => {};

/** A view has the daemon's `status`, its `overview` if it is ready, the `caller`, and whether that one `writes`. */
async function poll() {
  caller ??= await get("web/caller");
  const status = await get("status");
  const overview = status.ready ? await get("web/overview", { mark }) : null;
  const view = { status, overview, caller, writes: caller.writes && status.ready };
  heardAt = Date.now() / 1000;
  $("login").hidden = true;
  showHeader(view);
  main.classList.toggle("stale", !overview || status.blind);
  if (overview) {
    main.hidden = false;
    mark = null;
    await Promise.all(PANELS.map((show) => show(view)));
    mark = overview.mark;
  }
}

function askToLogIn(why) {
  if (why) $("login-error").textContent = why;
  $("change").close();
  [main.hidden, $("login").hidden, caller] = [true, false, null];
  showHeader({});
}

function showFailure(failure) {
  if (!(failure instanceof Failure)) return reportError(failure);
  if (failure.status === 401) {
    forgetSession();
    return askToLogIn("Your session has ended.");
  }
  main.classList.add("stale");
  showHeader({ caller, failure, heardAt });
}

async function logIn(attempt) {
  loggingIn = attempt.then(
    () => ([caller, $("login-error").textContent] = [null, ""]),
    (failure) => {
      const why = `Not logged in: ${failure.message}.`;
      if (hasSession()) toast(why, "bad");
      else askToLogIn(why);
    },
  );
  wake();
}

function followLink() {
  const [, code] = location.hash.match(/^#login=([\w-]+)/) ?? [];
  if (!code) return;
  history.replaceState(null, "", location.pathname);
  logIn(logInByCode(code));
}

$("login").onsubmit = (event) => {
  event.preventDefault();
  const refused = (failure) => {
    throw failure.status === 401 ? new Failure(401, "the daemon does not know this token") : failure;
  };
  logIn(logInByToken($("token").value.trim()).catch(refused));
  $("token").value = "";
};
addEventListener("hashchange", followLink);
addEventListener("storage", () => (caller = null));
addEventListener("acted", () => wake());
document.addEventListener("visibilitychange", () => wake());
followLink();

// One poll at a time, and none while the tab is hidden, so that a slow daemon is never asked faster than it answers.
for (;;) {
  const woken = new Promise((resolve) => (wake = resolve));
  await loggingIn;
  if (!hasSession()) askToLogIn();
  else if (!document.hidden) await poll().catch(showFailure);
  await Promise.race([woken, new Promise((resolve) => setTimeout(resolve, POLL_EVERY))]);
}

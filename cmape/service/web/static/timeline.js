// The changes, newest first, below those that wait for a person.

import { approveAllButton, changeButtons, toast } from "./actions.js";
import { get } from "./api.js";
import { openChange, statusBadge } from "./change.js";
import { $, button, empty, h, render, text } from "./dom.js";
import { clock, number, subject } from "./words.js";

const PAGE = 30;
const STATUSES = ["proposed", "approved", "running", "done", "undone", "refused", "failed", "shadowed", "expired"];
// When more changes move than a poll can tell, the list is read again, but not more often than this.
const RELOAD_EVERY = 3000;

let changes = new Map();
let proposed = [];
let more = false;
let size = PAGE;
let outdated = true;
let loadedAt = -Infinity;

const filters = () => ({ intent: $("by-intent").value, status: $("by-status").value });

const options = (all, names) => [
  h("option", { value: "" }, all),
  names.map((name) => h("option", { value: name, "data-key": name }, name)),
];

function row(change) {
  const title = h("span", { class: "title" }, h("strong", {}, text(change.intent)), " ", text(subject(change)));
  const parts = [
    h("span", { class: "row" }, h("span", { class: "muted" }, `#${change.id}`), title, statusBadge(change.status)),
    h("span", { class: "row muted" }, h("code", {}, text(change.summary)), h("time", {}, clock(change.at))),
  ];
  return button(parts, () => openChange(change.id), { class: "change", "data-change": change.id });
}

function draw() {
  const newest = [...changes.values()].sort((a, b) => b.id - a.id);
  // The row that somebody is on stays, however many come after it.
  const held = $("timeline").querySelector(".change:focus, .change:hover")?.dataset.change;
  const shown = newest.slice(0, Math.max(size, 1 + newest.findIndex(({ id }) => String(id) === held)));
  more ||= shown.length < newest.length;
  changes = new Map(shown.map((change) => [change.id, change]));
  render(
    $("timeline"),
    h(
      "ol",
      {},
      shown.filter(({ id }) => !proposed.includes(id)).map((change) => h("li", { "data-key": change.id }, row(change))),
    ),
    !shown.length &&
      empty(Object.values(filters()).some(Boolean) ? "No change matches." : "Nothing has had to change yet."),
    more && button("Show older changes", () => load(shown.at(-1)?.id).catch(complain), { class: "quiet wide" }),
  );
}

const complain = (failure) => toast(`The changes could not be read: ${failure.message}.`, "bad");

/** The newest page, or that before a change. */
async function load(cursor) {
  const asked = filters();
  const page = await get("web/timeline", { ...asked, cursor, limit: PAGE });
  if (JSON.stringify(asked) !== JSON.stringify(filters())) return;
  if (!cursor) [changes, outdated, loadedAt] = [new Map(), false, performance.now()];
  for (const change of page.items) changes.set(change.id, change);
  [size, more] = [Math.max(PAGE, changes.size), page.next !== null];
  draw();
}

export function showOnly(intent) {
  $("by-intent").value = intent;
  $("by-intent").focus();
  load().catch(complain);
}

function showApprovals({ status: { proposals, changes: open, last_proposal: last }, writes }) {
  const item = (change) =>
    h("li", { "data-key": change.id }, row(change), writes && h("div", { class: "row" }, changeButtons(change)));
  const hadFocus = $("approvals").contains(document.activeElement);
  const all = writes && open.proposed > 1 && approveAllButton(last);
  const title = h("h3", {}, `${number(open.proposed)} awaiting approval`, all);
  render($("approvals"), proposals.length > 0 && [title, h("ol", { class: "scroll" }, proposals.map(item))]);
  if (hadFocus && document.activeElement === document.body) $("changes").querySelector(".change")?.focus();
}

export async function showTimeline(view) {
  const { moved } = view.overview;
  render(
    $("by-intent"),
    options(
      "All intents",
      view.status.intents.map((intent) => intent.name),
    ),
  );
  showApprovals(view);
  proposed = view.status.proposals.map(({ id }) => id);
  const { intent, status } = filters();
  const oldest = more ? ([...changes.keys()].at(-1) ?? 0) : 0;
  for (const change of moved ?? []) {
    const fits = [change.intent, ""].includes(intent) && [change.status, ""].includes(status);
    if (fits && change.id >= oldest) changes.set(change.id, change);
    else changes.delete(change.id);
  }
  outdated ||= moved === null;
  if (outdated && performance.now() > loadedAt + RELOAD_EVERY) await load();
  else draw();
}

render($("by-status"), options("Any status", STATUSES));
$("by-intent").onchange = $("by-status").onchange = () => load().catch(complain);

// One change, opened: its plan tree, its explanation and its waves.

import { changeButtons, toast } from "./actions.js";
import { get } from "./api.js";
import { $, badge, button, empty, h, render, table, text } from "./dom.js";
import { explanation } from "./explanation.js";
import { clock, counted, number, subject, value } from "./words.js";

const TONES = { done: "good", proposed: "warn", undone: "warn", failed: "bad", approved: "busy", running: "busy" };
const MOVING = ["approved", "running"];
const [LINES_AT_FIRST, LONGEST_TASK] = [20, 70];
const [DEEPEST, WAVES_SHOWN, ORDERS_SHOWN] = [24, 50, 5];
const READ_EVERY = 3000;

const dialog = $("change");
const content = dialog.appendChild(h("div"));
let wanted, change, why, lines, writes, readAt;

export const statusBadge = (status) => badge(status, TONES[status] ?? "plain");

function tree(branches) {
  const lists = [h("ul", { class: "tree" })];
  branches.forEach(({ depth, name, summary, method }, place) => {
    const how = method === "" ? "holds already" : `by ${method}`;
    // A task's arguments can be a page long, and its steps repeat them.
    const long = method !== null && summary.length > LONGEST_TASK;
    const args = long ? `${summary.slice(name.length, LONGEST_TASK)}…)` : summary.slice(name.length);
    const call = h("code", { title: long && summary }, h("b", {}, text(name)), text(args));
    const item = h(
      "li",
      { class: method === null ? "step" : "task" },
      call,
      method !== null && h("span", { class: "tag" }, text(how)),
    );
    lists.length = Math.min(lists.length, depth + 1);
    lists.at(-1).append(item);
    if (branches[place + 1]?.depth > depth && depth < DEEPEST) lists.push(item.appendChild(h("ul")));
  });
  return lists[0];
}

function plan() {
  // A change that no search made has steps but no tree.
  const step = ({ action, args }) => ({
    depth: 0,
    name: action,
    summary: `${action}(${args.map(value).join(", ")})`,
    method: null,
  });
  const all = change.tree.length ? change.tree : change.steps;
  const shown = all.slice(0, lines);
  const showMore = () => ((lines *= 10), draw());
  return [
    all.length ? tree(change.tree.length ? shown : shown.map(step)) : empty("It has no steps."),
    all.length > lines && button(`Show more of ${counted(all.length, "line")}`, showMore, { class: "quiet wide" }),
  ];
}

function wave({ number: place, at, undoes, orders }) {
  const alike = Map.groupBy(
    orders,
    ({ action, result, error }) => `${action} ${result ?? "in flight"}${error && `: ${error}`}`,
  );
  const words = [...alike]
    .slice(0, ORDERS_SHOWN)
    .map(([what, { length }]) => (length > 1 ? `${number(length)} × ${what}` : what));
  return [`${place}${undoes === null ? "" : `, undoing ${undoes}`}`, clock(at), text(words.join("; "))];
}

function draw() {
  const { id, decision, waves } = change;
  const section = (title, body) => h("section", { "data-key": title }, h("h3", {}, title), body);
  const fact = (name, words) => h("div", {}, h("dt", {}, name), h("dd", {}, text(words)));
  render(
    content,
    h(
      "div",
      { class: "head" },
      h("h2", { id: "change-title" }, `Change ${id}`),
      statusBadge(change.status),
      h("span", { class: "grow" }),
      writes && changeButtons(change),
      button("Close", () => dialog.close(), { class: "quiet", autofocus: true }),
    ),
    h(
      "dl",
      {},
      fact("Intent", change.intent),
      change.subject.length > 0 && fact("For", subject(change)),
      fact("Decided", clock(change.at)),
      decision.strategy && fact("Strategy", `${decision.strategy}${decision.explores ? ", exploring" : ""}`),
      fact("Cost", number(change.cost)),
      change.by ? fact("By", change.by) : null,
    ),
    change.reason ? h("p", { class: "banner warn" }, text(change.reason)) : null,
    section("Plan", plan()),
    why && explanation(why, section),
    waves.length > 0 &&
      section("Waves", [
        table(["Wave", "Sent", "Steps"], waves.slice(0, WAVES_SHOWN).map(wave)),
        waves.length > WAVES_SHOWN && empty(`and ${number(waves.length - WAVES_SHOWN)} more`),
      ]),
  );
  if (dialog.open && !dialog.contains(document.activeElement)) content.querySelector("[autofocus]").focus();
}

async function read(id) {
  readAt = performance.now();
  const answers = await Promise.all([get(`changes/${id}`), get(`changes/${id}/explanation`).catch(() => null)]);
  if (id !== wanted) return;
  [change, why] = answers;
  draw();
  if (!dialog.open) dialog.showModal();
}

export function openChange(id) {
  [wanted, lines] = [id, LINES_AT_FIRST];
  read(id).catch((failure) => toast(`Change ${id} could not be read: ${failure.message}.`, "bad"));
}

export async function followChange(view) {
  const { moved } = view.overview;
  writes = view.writes;
  if (!dialog.open) return;
  const unsure = (moved === null || MOVING.includes(change.status)) && performance.now() > readAt + READ_EVERY;
  if (unsure || moved?.some(({ id }) => id === wanted)) await read(wanted);
}

dialog.onclose = () => {
  // The browser gives the focus back to the row that opened it, unless that has moved, as an approved one does.
  if (!$("changes").contains(document.activeElement)) {
    const row = $("changes").querySelector(`[data-change="${wanted}"]`) ?? $("changes").querySelector(".change");
    row?.focus({ preventScroll: true });
  }
  wanted = null;
  document.body.append($("toast"));
};
dialog.onclick = (event) => event.target === dialog && dialog.close();

// In place of the map, for a loop that has no network: its objects as a table.

import { get } from "./api.js";
import { $, badge, button, empty, h, render, table, text } from "./dom.js";
import { number, value } from "./words.js";

const OBJECTS_SHOWN = 100;
const LONGEST_CELL = 200;
let chosen;

function choose(type) {
  chosen = type;
  dispatchEvent(new Event("acted"));
}

const cutShort = ({ broken, violations }) => broken > violations.length;

/** The status lists only an intent's few oldest violations. */
const withMore = (intent) =>
  cutShort(intent) ? get(`intents/${encodeURIComponent(intent.name)}`, { limit: OBJECTS_SHOWN }) : intent;

export async function showObjects({ overview, status }) {
  $("objects").hidden = Boolean(overview.network);
  if (overview.network) return;
  const types = (await get("facts")).items.filter((type) => type.objects);
  const type = types.find(({ name }) => name === chosen) ?? types[0];
  const tab = ({ name, objects }) =>
    button(`${name} (${number(objects)})`, () => choose(name), {
      class: "chip",
      "aria-pressed": String(name === type.name),
    });
  render($("types"), types.map(tab));
  const objects = type ? (await get(`facts/${type.name}`, { limit: OBJECTS_SHOWN })).items : [];
  if (!objects.length) return render($("object-list"), empty("The loop knows of no object yet."));
  const attributes = Object.keys(objects[0]).filter((name) => name !== "name" && name !== "last_seen");
  const intents = await Promise.all(status.intents.map(withMore));
  const breaks = ({ name }) =>
    intents.filter(({ violations }) => violations.some(({ subject }) => subject.includes(name)));
  const row = (object) =>
    [
      h("strong", {}, text(object.name)),
      attributes.map((name) => text(value(object[name]).slice(0, LONGEST_CELL))),
      [breaks(object).map((intent) => badge(intent.name, "bad"))],
    ].flat();
  render(
    $("object-list"),
    table(["Name", ...attributes, "Breaks"], objects.map(row)),
    type.objects > objects.length && empty(`and ${number(type.objects - objects.length)} more`),
    intents.some(cutShort) && empty(`Only the ${OBJECTS_SHOWN} oldest violations of an intent are marked.`),
  );
}

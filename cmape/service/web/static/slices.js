// What the slices earn, and which earn most.

import { get } from "./api.js";
import { chart } from "./chart.js";
import { $, empty, render, table, text } from "./dom.js";
import { clock, duration, number } from "./words.js";

const READ_EVERY = 3000;
let readAt = -Infinity;

export async function showSlices({ overview: { gauges, now } }) {
  $("slices").hidden = !gauges.slices;
  if (!gauges.slices) return;
  const { admitted, requested, refused } = gauges.slices;
  const waiting = requested ? `, ${number(requested)} waiting` : "";
  $("slice-count").textContent = `${number(admitted)} admitted${waiting}, ${number(refused)} refused lately`;
  if (performance.now() < readAt + READ_EVERY) return;
  readAt = performance.now();
  const { slices, history } = await get("web/profit");
  const profit = gauges.slice_profit_per_minute;
  const lines = [{ look: "profit", points: [...history, [Math.max(now, history.at(-1)?.[0] ?? 0), profit]] }];
  const label = `Profit a minute over time, now ${number(profit)}`;
  const earned = slices.length > 0 || history.some(([, each]) => each);
  render($("profit"), earned && chart({ width: $("profit").clientWidth, height: 130, lines, showX: clock, label }));
  const row = (slice) => [
    text(slice.name),
    text(slice.tenant),
    text(slice.template),
    duration(slice.expires - now),
    number(slice.profit),
  ];
  render(
    $("slice-list"),
    slices.length
      ? table(["Slice", "Tenant", "Type", "Ends in", "Profit/min"], slices.map(row))
      : empty("No slice is admitted."),
  );
}

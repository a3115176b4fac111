// The row of figures that say at a glance whether all is well.

import { $, h, render } from "./dom.js";
import { counted, number, percent, rate } from "./words.js";

const figure = (name, value, note, tone = "") =>
  h("div", { class: "panel", "data-key": name }, h("dt", {}, name), h("dd", { class: tone }, value), h("dd", {}, note));

function ofNetwork({ network: { links, nodes }, gauges: { traffic_bps: traffic, flows } }) {
  const busiest = links.utilisation.reduce((a, b) => Math.max(a, b), 0);
  const hot = links.utilisation.filter((share) => share >= 0.9).length;
  const share = traffic.offered ? traffic.delivered / traffic.offered : 1;
  const short = flows.limited + flows.disconnected;
  const down = links.down.length + nodes.down.length;
  return [
    figure(
      "Traffic delivered",
      percent(share),
      `${rate(traffic.delivered)}, ${short ? `${counted(short, "flow")} short` : counted(flows.served, "flow")}`,
      share < 0.999 ? "bad" : "",
    ),
    figure("Busiest link", percent(busiest), `${counted(hot, "link")} at 90% or more`, hot ? "bad" : ""),
    figure(
      "Down",
      number(down),
      `${counted(links.down.length, "link")}, ${counted(nodes.down.length, "node")}`,
      down ? "bad" : "",
    ),
  ];
}

export function showFigures({ status: { intents, changes }, overview }) {
  const broken = intents.filter((intent) => intent.broken).length;
  const { slices, slice_profit_per_minute: profit } = overview.gauges;
  const held = `${intents.length - broken} of ${intents.length}`;
  const running = changes.running + changes.approved;
  render(
    $("figures"),
    figure("Intents held", held, broken ? `${broken} broken` : "none broken", broken ? "warn" : ""),
    overview.network && ofNetwork(overview),
    figure(
      "Awaiting approval",
      number(changes.proposed),
      `${counted(running, "change")} running`,
      changes.proposed ? "warn" : "",
    ),
    slices && figure("Profit a minute", number(profit), `from ${counted(slices.admitted, "slice")}`),
  );
}

// A line chart whose y axis includes zero.

import { svg } from "./dom.js";
import { number } from "./words.js";

const EDGE = { left: 60, right: 14, top: 10, bottom: 22 };

/** Round numbers from below the least value to above the greatest. */
function ticksOver(values) {
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const rough = (most - least > 1e-6 ? most - least : Math.abs(most) || 1) / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.floor(least / step);
  return Array.from({ length: Math.max(2, Math.ceil(most / step) - first + 1) }, (_, i) => (first + i) * step);
}

/** Each of the `lines` has a `look` and `points` of [x, y], in order. `showX` words the two ends of the x axis. */
export function chart({ width, height, lines, showX, label }) {
  const points = lines.flatMap((line) => line.points);
  const ticks = ticksOver([0, ...points.map(([, y]) => y)]);
  const [first, last] = [Math.min, Math.max].map((end) => end(...points.map(([x]) => x)));
  const [right, floor] = [width - EDGE.right, height - EDGE.bottom];
  const px = (x) => (right - ((last - x) / (last - first || 1)) * (right - EDGE.left)).toFixed(1);
  const py = (y) => (floor - ((y - ticks[0]) / (ticks.at(-1) - ticks[0])) * (floor - EDGE.top)).toFixed(1);
  const grid = (tick) => [
    svg("path", { class: "grid", d: `M${EDGE.left} ${py(tick)}H${right}` }),
    svg("text", { x: EDGE.left - 8, y: py(tick), "text-anchor": "end" }, number(tick)),
  ];
  const line = ({ look, points }) => {
    const [d, [x, y]] = [`M${points.map(([x, y]) => `${px(x)} ${py(y)}`).join("L")}`, points.at(-1)];
    return svg(
      "g",
      { class: look },
      svg("path", { class: "area", d: `${d}V${floor}H${px(points[0][0])}Z` }),
      svg("path", { class: "curve", d }),
      svg("circle", { cx: px(x), cy: py(y), r: 3 }),
    );
  };
  return svg(
    "svg",
    { class: "chart", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label },
    ticks.map(grid),
    last > first && svg("text", { x: EDGE.left, y: height - 8 }, showX(first)),
    svg("text", { x: right, y: height - 8, "text-anchor": "end" }, showX(last)),
    lines.filter(({ points }) => points.length).map(line),
  );
}

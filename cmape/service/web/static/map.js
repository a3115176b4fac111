// The network panel: picking nodes and links by pointer, key or name, and failing them in a simulation.

import { failOrHeal } from "./actions.js";
import { get } from "./api.js";
import { Camera } from "./camera.js";
import { card, describe } from "./card.js";
import { $, h, render, svg } from "./dom.js";
import { cross, Drawing } from "./drawing.js";
import { BANDS, graphOf, setCondition } from "./graph.js";
import { offerSearch } from "./search.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const [PAN_STEP, ZOOM_STEP] = [80, 1.5];
const NODES_IN_A_CLOSE_VIEW = 30;

const map = $("map");
let graph, drawing, picked, hovered, mayFail, frame;
const camera = new Camera(map, () => (frame ??= requestAnimationFrame(draw)), tap);

function draw() {
  frame = null;
  if (!drawing || !camera.width) return;
  drawing.draw(camera, picked);
  showCard();
}

function showCard() {
  const item = hovered ?? picked;
  const closed = () => (pick(null), map.focus());
  render($("card"), item && card(item, item === picked && { mayFail, pick: reveal, closed }));
  // It keeps out of the way of what it describes.
  if (item) $("card").classList.toggle("across", item.at.x < 300 && item.at.y > camera.height / 2);
}

function pick(item) {
  [picked, hovered] = [item, null];
  $("picked").textContent = item ? describe(item) : "";
  draw();
}

function reveal(item) {
  const zoom = Math.max(camera.zoom, Math.sqrt(graph.nodes.length / NODES_IN_A_CLOSE_VIEW));
  if (zoom > camera.zoom || !camera.sees(item.at, 20)) camera.centre(item, zoom);
  pick(item);
  map.focus();
}

function tap({ target }) {
  const item = drawing?.itemAt(target);
  pick(item);
  if (item?.kind === "link" && mayFail) failOrHeal(item);
}

/** Picks the nearest link in a direction, or at first the one nearest to the middle. */
function step([dx, dy]) {
  const from = picked?.at ?? { x: camera.width / 2, y: camera.height / 2 };
  const cost = ({ at }) => {
    const [along, aside] = [(at.x - from.x) * dx + (at.y - from.y) * dy, (at.x - from.x) * dy - (at.y - from.y) * dx];
    return !picked ? Math.hypot(along, aside) : along > 0.5 ? along + 2 * Math.abs(aside) : Infinity;
  };
  const next = graph.links.reduce((best, link) => (cost(link) < (best ? cost(best) : Infinity) ? link : best), null);
  if (next && !camera.sees(next.at, 20)) camera.centre(next);
  if (next) pick(next);
}

const strike = () => picked && mayFail && failOrHeal(picked);
const zoomIn = () => camera.zoomBy(ZOOM_STEP);
const zoomOut = () => camera.zoomBy(1 / ZOOM_STEP);
const fit = () => camera.fit();
const KEYS = { "+": zoomIn, "=": zoomIn, "-": zoomOut, 0: fit, Enter: strike, Escape: () => pick(null) };

map.addEventListener("keydown", (event) => {
  const arrow = ARROWS[event.key];
  if (!graph || event.ctrlKey || event.metaKey || event.altKey || !(arrow || KEYS[event.key])) return;
  event.preventDefault();
  if (arrow && event.shiftKey) camera.pan(-arrow[0] * PAN_STEP, -arrow[1] * PAN_STEP);
  else if (arrow) step(arrow);
  // An Enter that is still held from the search must not fail what it found.
  else if (!(event.repeat && event.key === "Enter")) KEYS[event.key]();
});
for (const name of ["pointerover", "pointerleave"]) {
  map.addEventListener(name, (event) => {
    hovered = name === "pointerover" && event.pointerType === "mouse" ? drawing?.itemAt(event.target) : null;
    showCard();
  });
}
[$("zoom-in").onclick, $("zoom-out").onclick, $("zoom-fit").onclick] = [zoomIn, zoomOut, fit];
offerSearch(() => (graph ? [...graph.nodes, ...graph.links] : []), reveal);

function sample(look, words) {
  const line = svg("g", { class: `link ${look}` }, svg("path", { class: "line", d: "M3 9H27" }));
  return h(
    "li",
    {},
    svg("svg", { width: 30, height: 18, "aria-hidden": "true" }, line, look === "down" && cross(15, 9)),
    words,
  );
}
render(
  $("legend"),
  BANDS.toReversed().map(([, ...band]) => sample(...band)),
  sample("down", "down"),
  sample("drained", "drained"),
);

export async function showNetwork({ overview: { network, simulated }, writes }) {
  $("network").hidden = !network;
  if (!network) return;
  if (network.shape !== graph?.shape) {
    const answer = await get("web/map");
    if (answer.shape !== network.shape) return;
    const before = JSON.stringify(graph?.bounds);
    graph = graphOf(answer);
    drawing = new Drawing(map, graph);
    [picked, hovered] = [picked && graph[`${picked.kind}s`].find((item) => item.name === picked.name), null];
    if (JSON.stringify(graph.bounds) !== before) camera.fit(graph.bounds);
  }
  setCondition(graph, network);
  mayFail = simulated && writes;
  map.classList.toggle("playable", mayFail);
  $("hint").textContent = mayFail ? "Click a link to fail or heal it." : "Click a node or link to look at it.";
  $("keys").textContent =
    `Arrows pick a link, ${mayFail ? "Enter fails or heals it, " : ""}Shift+arrows pan, + − 0 zoom, / finds.`;
  draw();
}

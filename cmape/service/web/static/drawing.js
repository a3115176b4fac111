// Draws a graph through a camera. Lines and letters keep their size at every zoom, and labels never overlap.

import { render, svg } from "./dom.js";
import { percent } from "./words.js";

const BEND = 26;
const LETTER = 6.6;
const LONGEST_LABEL = 24;
const MOST_LABELS = 120;
// A link's load is written on it if it is hot, or longer on the screen than this many pixels.
const ROOM_FOR_LOAD = { busy: 50, used: 90, calm: Infinity };

export const cross = (x, y, scale = 1) =>
  svg(
    "g",
    { class: "cross", transform: `translate(${x} ${y}) scale(${scale})` },
    svg("circle", { r: 8 }),
    svg("path", { d: "M-3-3 3 3M3-3-3 3" }),
  );

function set(element, name, value) {
  if (element.getAttribute(name) !== value) element.setAttribute(name, value);
}

export class Drawing {
  #items = new WeakMap();

  constructor(element, graph) {
    this.graph = graph;
    for (const link of graph.links)
      link.element = svg("g", {}, svg("path", { class: "reach" }), svg("path", { class: "line" }));
    for (const node of graph.nodes) node.element = svg("circle");
    for (const item of [...graph.links, ...graph.nodes]) {
      item.element.dataset[item.kind] = item.name;
      this.#items.set(item.element, item);
    }
    const layer = (items) => items.reduce((group, item) => (group.append(item.element), group), svg("g"));
    this.marks = svg("g", { class: "marks" });
    element.replaceChildren(layer(graph.links), layer(graph.nodes), this.marks);
  }

  /** The node or link that an element is part of. */
  itemAt(element) {
    return this.#items.get(element) ?? this.#items.get(element.parentNode);
  }

  /** Also notes, as each item's `at`, where it is on the screen. */
  draw(camera, picked) {
    const { nodes, links } = this.graph;
    const spacing = (camera.zoom * Math.min(camera.width, camera.height)) / Math.sqrt(nodes.length);
    const radius = Math.max(2, Math.min(7, spacing / 12));
    this.marks.parentNode.style.setProperty("--weight", Math.max(0.5, radius / 7));
    for (const node of nodes) {
      node.at = camera.project(node);
      set(node.element, "class", `node ${node.look}${node === picked ? " picked" : ""}`);
      for (const [name, value] of Object.entries({ cx: node.at.x, cy: node.at.y, r: radius }))
        set(node.element, name, value.toFixed(1));
    }
    for (const link of links) {
      const d = trace(link);
      set(link.element, "class", `link ${link.look}${link === picked ? " picked" : ""}`);
      for (const path of link.element.children) set(path, "d", d);
    }
    render(this.marks, this.#marks(camera, picked, radius));
  }

  /** Crosses, loads and names, the most important first, for as long as there is room. */
  #marks(camera, picked, radius) {
    const [nodes, links] = [this.graph.nodes, this.graph.links].map((items) =>
      items.filter((item) => camera.sees(item.at)),
    );
    const down = [...nodes, ...links].filter((item) => item.down);
    const square = ({ at }, half) => ({ ...at, width: 2 * half, height: 2 * half });
    const taken = down.map((item) => square(item, 8));
    const marks = down.map(({ at }) => cross(at.x, at.y, Math.max(0.8, radius / 6)));
    const claim = (box) => {
      const overlaps = (other) =>
        2 * Math.abs(box.x - other.x) < box.width + other.width &&
        2 * Math.abs(box.y - other.y) < box.height + other.height;
      const inside = box.x >= box.width / 2 && box.x + box.width / 2 <= camera.width && camera.sees(box, 7);
      return inside && !taken.some(overlaps) && taken.push(box);
    };
    const load = (link) => {
      const { x, y } = link.at;
      if (!claim({ x, y, width: 38, height: 18 })) return;
      const plate = svg("rect", { x: x - 18, y: y - 8, width: 36, height: 16, rx: 8 });
      marks.push(svg("g", { class: `load ${link.look}` }, plate, svg("text", { x, y }, percent(link.utilisation))));
    };
    const name = (node) => {
      const letters = [...node.name];
      const label = letters.length > LONGEST_LABEL ? `${letters.slice(0, LONGEST_LABEL - 1).join("")}…` : node.name;
      const [width, height] = [LETTER * Math.min(letters.length, LONGEST_LABEL) + 6, 14];
      const box = sidesOf(node, width / 2 + radius + 2, radius + 10)
        .map((side) => ({ ...side, width, height }))
        .find(claim);
      if (box) marks.push(svg("text", { class: "name", x: box.x, y: box.y }, label));
    };
    const busiest = links.filter((link) => link.state === "up").sort((a, b) => b.utilisation - a.utilisation);
    busiest
      .filter((link) => link.look === "hot")
      .slice(0, MOST_LABELS)
      .forEach(load);
    const near = picked ? [picked.a ?? picked, picked.b].filter((node) => nodes.includes(node)) : [];
    near.forEach(name);
    // In a crowd only the hubs are named, and the rest as one comes closer.
    const room = Math.min(MOST_LABELS, Math.ceil((camera.width * camera.height) / 3500));
    const named = nodes.filter((node) => !near.includes(node)).sort((a, b) => b.links.length - a.links.length);
    if (nodes.length <= 10 * MOST_LABELS) taken.push(...nodes.map((node) => square(node, radius)));
    named.slice(0, nodes.length <= room ? room : room / 5).forEach(name);
    const roomy = (link) => link.span > ROOM_FOR_LOAD[link.look];
    busiest
      .filter((link) => link.look !== "hot" && roomy(link))
      .slice(0, MOST_LABELS)
      .forEach(load);
    return marks;
  }
}

/** A link's path. Parallel links bow apart. */
function trace(link) {
  const [a, b] = [link.a.at, link.b.at];
  link.span = Math.hypot(b.x - a.x, b.y - a.y) || 1;
  const bow = (link.bend * Math.min(BEND, link.span / 4)) / link.span;
  const point = (far) => ({ x: (a.x + b.x) / 2 - far * (b.y - a.y), y: (a.y + b.y) / 2 + far * (b.x - a.x) });
  const spelt = ({ x, y }) => `${x.toFixed(1)} ${y.toFixed(1)}`;
  link.at = point(bow);
  return `M${spelt(a)}Q${spelt(point(2 * bow))} ${spelt(b)}`;
}

/** The places for a node's label, beginning with that which is farthest from its links. */
function sidesOf(node, across, up) {
  const angles = node.links.slice(0, 12).map(({ a, b }) => {
    const other = (a === node ? b : a).at;
    return Math.atan2(other.y - node.at.y, other.x - node.at.x);
  });
  const crowding = ([dx, dy]) => Math.max(-1, ...angles.map((angle) => Math.cos(angle - Math.atan2(dy, dx))));
  const sides = [
    [0, -up],
    [0, up],
    [across, 0],
    [-across, 0],
  ].sort((a, b) => crowding(a) - crowding(b));
  return sides.map(([dx, dy]) => ({ x: node.at.x + dx, y: node.at.y + dy }));
}

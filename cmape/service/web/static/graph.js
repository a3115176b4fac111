// The network as the map knows it: nodes and links that refer to each other, each with its place and its condition.

import { boundsOf, layOut } from "./layout.js";

/** From the least load that it takes. A busier link is also drawn wider, so that colour is never the only sign. */
export const BANDS = [
  [0.9, "hot", "90% or more"],
  [0.7, "busy", "70–90%"],
  [0.4, "used", "40–70%"],
  [0, "calm", "under 40%"],
];

/** From the answer of `web/map`. */
export function graphOf({ shape, nodes: n, links: l }) {
  const nodes = n.name.map((name, i) => ({ kind: "node", name, position: n.position[i], links: [] }));
  const links = l.name.map((name, i) => ({
    kind: "link",
    name,
    a: nodes[l.a[i]],
    b: nodes[l.b[i]],
    capacity: l.capacity[i],
  }));
  for (const link of links) for (const end of [link.a, link.b]) end.links.push(link);
  layOut(nodes);
  for (const parallel of Map.groupBy(links, (_, i) => [l.a[i], l.b[i]].sort().join()).values()) {
    parallel.forEach((link, place) => {
      link.bend = (place - (parallel.length - 1) / 2) * (link.a === parallel[0].a ? 1 : -1);
      [link.x, link.y] = [(link.a.x + link.b.x) / 2, (link.a.y + link.b.y) / 2];
    });
  }
  return { shape, nodes, links, bounds: boundsOf(nodes) };
}

/** Sets each object's flags, its `look` and its `state` in words, from the overview's `network`. */
export function setCondition(graph, condition) {
  for (const kind of ["nodes", "links"]) {
    for (const flag of ["down", "drained", "silent"]) {
      const raised = new Set(condition[kind][flag]);
      graph[kind].forEach((item, place) => (item[flag] = raised.has(place)));
    }
  }
  for (const node of graph.nodes) node.look = node.state = node.down ? "down" : node.drained ? "drained" : "up";
  graph.links.forEach((link, place) => {
    link.utilisation = condition.links.utilisation[place];
    const cutOff = link.a.down || link.b.down;
    link.state = link.down ? "down" : cutOff ? "cut off" : link.silent ? "silent" : link.drained ? "drained" : "up";
    const band = BANDS.find(([least]) => link.utilisation >= least)?.[1] ?? "calm";
    link.look = link.state === "up" ? band : link.state.replace(" ", "-");
  });
}

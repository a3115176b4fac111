// Where each node is drawn: at its position, if the topology gives most nodes one, or else by the network's shape.

const GOLDEN_ANGLE = Math.PI * (3 - Math.sqrt(5));
const MOST_PAIRS = 60_000;
const ROUNDS = 40;

/** Gives each node `x` and `y`, with y downwards. A node has `position` and `links`, and a link `a` and `b`. */
export function layOut(nodes) {
  const placed = nodes.filter((node) => node.position.length === 2 && node.position.every(Number.isFinite));
  const spots = Map.groupBy(placed, (node) => node.position.join());
  if (spots.size > 1 && placed.length >= nodes.length / 2) byPosition(nodes, placed);
  else byStress(nodes);
}

export function boundsOf(nodes) {
  const range = (axis) =>
    [Math.min, Math.max].map((most) => nodes.reduce((m, n) => most(m, n[axis]), nodes[0]?.[axis] ?? 0));
  const [[left, right], [top, bottom]] = [range("x"), range("y")];
  return { x: (left + right) / 2, y: (top + bottom) / 2, width: right - left, height: bottom - top };
}

const neighbours = (node) => node.links.map((link) => (link.a === node ? link.b : link.a));

const mean = (nodes, read) => nodes.reduce((sum, node) => sum + read(node), 0) / nodes.length;

function byPosition(nodes, placed) {
  const onEarth = placed.every(({ position: [east, north] }) => Math.abs(east) <= 180 && Math.abs(north) < 90);
  const squeeze = onEarth ? Math.cos((mean(placed, (node) => node.position[1]) * Math.PI) / 180) : 1;
  for (const node of placed) [node.x, node.y] = [node.position[0] * squeeze, -node.position[1]];
  const whole = boundsOf(placed);
  const known = new Set(placed);
  // A set's iterator also visits what is added meanwhile, so the others are placed from the known ones outwards.
  for (const node of known) {
    for (const next of neighbours(node).filter((each) => !known.has(each))) {
      const around = neighbours(next).filter((each) => known.has(each));
      known.add(Object.assign(next, { x: mean(around, (each) => each.x), y: mean(around, (each) => each.y) }));
    }
  }
  for (const node of nodes) if (!known.has(node)) [node.x, node.y] = [whole.x, whole.y + whole.height * 0.6];
  const step = Math.max(whole.width, whole.height) / (8 * Math.sqrt(nodes.length));
  for (const crowd of Map.groupBy(nodes, (node) => `${node.x} ${node.y}`).values()) spiral(crowd, step);
}

function spiral(nodes, step) {
  nodes.forEach((node, turn) => {
    node.x += step * Math.sqrt(turn) * Math.cos(turn * GOLDEN_ANGLE);
    node.y += step * Math.sqrt(turn) * Math.sin(turn * GOLDEN_ANGLE);
  });
}

function hopsFrom(start) {
  const hops = new Map([[start, 0]]);
  for (const [node, far] of hops) for (const next of neighbours(node)) if (!hops.has(next)) hops.set(next, far + 1);
  return hops;
}

/** Stress minimised by gradient descent (Zheng, Pawar and Goodman, arXiv:1710.04626), over links and from pivots. */
function byStress(nodes) {
  for (const node of nodes) [node.x, node.y] = [0, 0];
  spiral(nodes, 1);
  const stride = Math.ceil(nodes.length ** 2 / MOST_PAIRS);
  const pairs = nodes.flatMap((node) => neighbours(node).map((next) => [node, next, 1]));
  let longest = 1;
  for (const pivot of nodes.filter((_, place) => place % stride === 0)) {
    const hops = hopsFrom(pivot);
    longest = Math.max(longest, [...hops.values()].at(-1));
    const apart = Math.max(longest, Math.sqrt(nodes.length) / 2);
    for (const node of nodes) if (node !== pivot) pairs.push([pivot, node, hops.get(node) ?? apart]);
  }
  // A fixed shuffle, so that everybody sees the same map.
  for (let place = pairs.length - 1, seed = 1; place > 0; place--) {
    const other = (seed = (seed * 48271) % 2147483647) % (place + 1);
    [pairs[place], pairs[other]] = [pairs[other], pairs[place]];
  }
  for (let round = 0; round < ROUNDS; round++) {
    const pace = longest ** 2 * (0.03 / longest ** 2) ** (round / (ROUNDS - 1));
    for (const [a, b, wanted] of pairs) {
      const dx = a.x - b.x;
      const dy = a.y - b.y;
      const far = Math.sqrt(dx * dx + dy * dy) || 1e-9;
      const pull = (Math.min(1, pace / wanted ** 2) * (far - wanted)) / far / 2;
      a.x -= pull * dx;
      a.y -= pull * dy;
      b.x += pull * dx;
      b.y += pull * dy;
    }
  }
  layFlat(nodes);
}

/** Turns the longest axis to the horizontal, since screens are wide. */
function layFlat(nodes) {
  const [x, y] = [mean(nodes, (node) => node.x), mean(nodes, (node) => node.y)];
  const spread = mean(nodes, (node) => (node.x - x) ** 2 - (node.y - y) ** 2);
  const angle = Math.atan2(2 * mean(nodes, (node) => (node.x - x) * (node.y - y)), spread) / 2;
  const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
  for (const node of nodes) [node.x, node.y] = [node.x * cos + node.y * sin, node.y * cos - node.x * sin];
}

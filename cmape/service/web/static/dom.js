// Building and updating elements. A string only ever becomes a text node or an attribute's value, never markup.

export const $ = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "onclick") element.onclick = value;
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat(Infinity).filter((child) => child !== false && child != null);

export const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Users' text, kept from turning the direction of the words around it. */
export const text = (words) => h("bdi", {}, words);

/** The second click of a double click is dropped: by then another button may be under the pointer. */
export const button = (label, act, attributes = {}) =>
  h("button", { type: "button", onclick: (event) => event.detail < 2 && act(), ...attributes }, label);

export const badge = (word, tone = word) => h("span", { class: `badge ${tone}` }, word);

export const empty = (...words) => h("p", { class: "empty" }, words);

export function table(headings, rows) {
  const head = h(
    "tr",
    {},
    headings.map((heading) => h("th", { scope: "col" }, heading)),
  );
  const body = rows.map((cells) =>
    h(
      "tr",
      {},
      cells.map((cell) => h("td", {}, cell)),
    ),
  );
  return h("table", {}, h("thead", {}, head), h("tbody", {}, body));
}

/** Gives a parent these children by changing those that it has, so that focus, scrolling and open details survive.
 *  Among siblings, an element with a `data-key` is only ever matched with its like. */
export function render(parent, ...children) {
  const wanted = present(children).map((child) => (child instanceof Node ? child : new Text(child)));
  const kind = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;
  const spare = Map.groupBy(parent.childNodes, kind);
  const kept = wanted.map((node) => update(spare.get(kind(node))?.shift(), node));
  for (const node of [...spare.values()].flat()) node.remove();
  const focused = document.activeElement;
  kept.forEach((node, place) => {
    if (parent.childNodes[place] !== node) parent.insertBefore(node, parent.childNodes[place] ?? null);
  });
  if (document.activeElement !== focused) focused.focus({ preventScroll: true });
}

function update(old, node) {
  if (!old) return node;
  if (old instanceof Text) {
    if (old.data !== node.data) old.data = node.data;
    return old;
  }
  for (const { name } of [...old.attributes])
    if (name !== "open" && !node.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of node.attributes) {
    if (name !== "open" && old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  old.onclick = node.onclick;
  render(old, ...node.childNodes);
  return old;
}

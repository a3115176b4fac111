// Numbers, times and values as people read them.

const SHORT = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const TIME = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });

export const number = (value) => (Math.abs(value) >= 100 ? WHOLE : SHORT).format(Math.abs(value) < 1e-9 ? 0 : value);

export const percent = (share) => `${Math.floor(share * 100 + 1e-6)}%`;

export const counted = (count, thing) => `${number(count)} ${thing}${count === 1 ? "" : "s"}`;

export function rate(bits) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(bits, 1)) / 3));
  return `${number(bits / 1000 ** power)} ${["", "k", "M", "G", "T"][power]}bit/s`;
}

export function duration(seconds) {
  const [size, unit] = [
    [86400, "d"],
    [3600, "h"],
    [60, "min"],
  ].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${number(Math.max(0, Math.round(seconds / size)))} ${unit}`;
}

export function clock(seconds) {
  const date = new Date(seconds * 1000);
  return `${date.toDateString() === new Date().toDateString() ? "" : `${DAY.format(date)} `}${TIME.format(date)}`;
}

/** An attribute or an argument. A path is its nodes, as in `A>B>C 50%`. */
export function value(json) {
  if (typeof json === "number") return Number.isInteger(json) ? String(json) : number(json);
  if (json === null || typeof json !== "object") return String(json ?? "none");
  if (Array.isArray(json)) return `[${json.map(value).join(", ")}]`;
  if (json.nodes && json.share) return json.nodes.join(">") + (json.share < 1 ? ` ${percent(json.share)}` : "");
  const fields = Object.entries(json).map(([name, each]) => `${name}: ${value(each)}`);
  return `{${fields.join(", ")}}`;
}

/** The objects that a change is about. */
export function subject({ subject: names, subjects = names.length }) {
  return subjects > 3 ? `${names[0]} and ${number(subjects - 1)} more` : names.join(", ");
}

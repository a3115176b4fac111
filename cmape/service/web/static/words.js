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
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${number(Math.max(0, Math.round(seconds / size)))} ${unit}`;
}

export function clock(seconds) {
  const date = new Date(seconds * 1000);
  return `${date.toDateString() === new Date().toDateString() ? "" : `${DAY.format(date)} `}${TIME.format(date)}`;
}

/** Any attribute of an object. */
export function value(json) {
  if (typeof json === "number") return Number.isInteger(json) ? String(json) : number(json);
  if (Array.isArray(json)) return json.map(value).join(", ");
  return json !== null && typeof json === "object" ? JSON.stringify(json) : String(json ?? "none");
}

/** The objects that a change is about. */
export function subject({ subject: names, subjects = names.length }) {
  return names.slice(0, 3).join(", ") + (subjects > 3 ? ` and ${number(subjects - 3)} more` : "");
}

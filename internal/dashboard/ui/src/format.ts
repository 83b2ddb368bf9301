type Maybe = number | null | undefined;

export const sum = <T>(items: T[], of: (item: T) => number) => items.reduce((total, item) => total + of(item), 0);
export const share = (part: number, whole: number) => (whole > 0 ? Math.min(part / whole, 1) : null);

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const tenths = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const orDash = (write: (n: number) => string) => (n: Maybe) => (n == null ? "–" : write(n));

export const count = orDash(whole.format);
export const amount = orDash((n) => (n < 10 ? tenths : n < 10_000 ? whole : compact).format(n));
export const rate = orDash((n) => `${amount(n)}/s`);
export const percent = orDash((n) => `${tenths.format(n * 100)}%`);
export const plural = (n: number, noun: string) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

export const duration = orDash((seconds) => {
  if (seconds === 0) return "0";
  if (seconds < 0.001) return `${Number((seconds * 1000).toPrecision(2))} ms`;
  if (seconds < 1) return `${amount(seconds * 1000)} ms`;
  if (seconds < 120) return `${amount(seconds)} s`;
  if (seconds < 7200) return `${count(seconds / 60)} min`;
  return seconds < 172_800 ? `${count(seconds / 3600)} h` : `${count(seconds / 86_400)} days`;
});

export function size(bytes: number): string {
  const power = Math.min(Math.floor(Math.log2(bytes || 1) / 10), 4);
  return `${tenths.format(bytes / 1024 ** power)} ${["B", "KB", "MB", "GB", "TB"][power]}`;
}

export const clock = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" }).format;
const calendar = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "medium" });
export const moment = (time: string) => calendar.format(new Date(time));

/** Writes a time as seen from another, such as "5 s ago". */
export function relative(time: string, now: string): string {
  const ahead = Math.round((Date.parse(time) - Date.parse(now)) / 1000);
  if (ahead === 0) return "now";
  return ahead > 0 ? `in ${duration(ahead)}` : `${duration(-ahead)} ago`;
}

/** Lists the first few of some names. */
export const few = (names: string[], most = 5) =>
  names.slice(0, most).join(", ") + (names.length > most ? ` and ${count(names.length - most)} more` : "");

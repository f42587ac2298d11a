// Numbers and times, for a person to read.

export const none = "–";

export const whole = (n) => (n === null ? none : Math.round(n).toLocaleString("en"));

export const rate = (n) => (n > 0 && n < 10 ? n.toLocaleString("en", { maximumSignificantDigits: 2 }) : whole(n));

export function bytes(n) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(n, 1)) / 10));
  return `${rate(n / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export function duration(milliseconds) {
  const s = Math.round(milliseconds / 1000);
  if (s < 60) return `${s}s`;
  if (s < 3600) return `${Math.floor(s / 60)}m ${s % 60}s`;
  if (s < 86400) return `${Math.floor(s / 3600)}h ${Math.floor(s / 60) % 60}m`;
  return `${whole(Math.floor(s / 86400))}d ${Math.floor(s / 3600) % 24}h`;
}

// Ages go by the service's clock, since the browser's may differ.
export function age(time, status, past = "ago") {
  const elapsed = Date.parse(status.now) - Date.parse(time);
  if (Number.isNaN(elapsed)) return none;
  return elapsed < -500 ? `${duration(-elapsed)} ahead` : `${duration(Math.max(0, elapsed))} ${past}`;
}

// moment leaves the date out if it is today's.
export function moment(time, status) {
  if (time === null) return none;
  const [date, clock] = time.split("T");
  return (status.now.startsWith(date) ? "" : `${date} `) + clock.slice(0, 8);
}

export const partitionName = (p) => `${p.topic}/${p.partition}`;

// visible spells out the characters that would hide or reorder an event's text.
export const visible = (text) =>
  text.replace(/[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);

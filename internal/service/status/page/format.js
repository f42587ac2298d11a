// Formats numbers, times and text for a person to read. Times are RFC 3339 strings in UTC, or null.

export const missing = "–";

export function formatCount(n) {
  return n === null ? missing : Math.round(n).toLocaleString("en");
}

// formatRate keeps two digits of a small number.
export function formatRate(n) {
  if (n > 0 && n < 10) {
    return n.toLocaleString("en", { maximumSignificantDigits: 2 });
  }
  return formatCount(n);
}

const byteUnits = ["B", "KiB", "MiB", "GiB", "TiB"];

export function formatBytes(n) {
  const power = Math.min(byteUnits.length - 1, Math.floor(Math.log2(Math.max(n, 1)) / 10));
  return `${formatRate(n / 1024 ** power)} ${byteUnits[power]}`;
}

// formatDuration gives the two largest units.
function formatDuration(milliseconds) {
  const seconds = Math.round(milliseconds / 1000);
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  const days = Math.floor(hours / 24);
  if (minutes === 0) {
    return `${seconds}s`;
  }
  if (hours === 0) {
    return `${minutes}m ${seconds % 60}s`;
  }
  if (days === 0) {
    return `${hours}h ${minutes % 60}m`;
  }
  return `${formatCount(days)}d ${hours % 24}h`;
}

// formatAge goes by the service's clock, because the browser's clock may differ.
export function formatAge(time, status, suffix = "ago") {
  const elapsed = Date.parse(status.now) - Date.parse(time);
  if (Number.isNaN(elapsed)) {
    return missing;
  }
  if (elapsed < -500) {
    return `${formatDuration(-elapsed)} ahead`;
  }
  return `${formatDuration(Math.max(0, elapsed))} ${suffix}`;
}

// formatTime gives whole seconds, and leaves the date out if it is today's.
export function formatTime(time, status) {
  if (time === null) {
    return missing;
  }
  const [date, timeOfDay] = time.split("T");
  const clock = timeOfDay.slice(0, "hh:mm:ss".length);
  return status.now.startsWith(date) ? clock : `${date} ${clock}`;
}

// listCounts takes an object of counts by label, and leaves out the counts that are 0.
export function listCounts(counts, separator) {
  return Object.entries(counts)
    .filter(([, count]) => count > 0)
    .map(([label, count]) => `${formatCount(count)} ${label}`)
    .join(separator);
}

// formatWindow gives the bounds of a window, or one time if they are the same.
export function formatWindow({ start, end }, status) {
  return start === end ? formatTime(start, status) : `${formatTime(start, status)} to ${formatTime(end, status)}`;
}

const maxKeyCharacters = 120;

// formatKey leaves out the middle of a long key.
export function formatKey(key) {
  const characters = [...key];
  if (characters.length > maxKeyCharacters) {
    characters.splice(maxKeyCharacters / 2, characters.length - maxKeyCharacters, "…");
  }
  return escapeControls(characters.join("")) || "(empty)";
}

export const partitionName = (p) => `${p.topic}/${p.partition}`;

// escapeControls spells out the characters that would hide or reorder an event's text.
export function escapeControls(text) {
  const escape = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replace(/[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu, escape);
}

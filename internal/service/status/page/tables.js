// Renders the tables that the query joins. `status` is the body of /status.

import { byId, code, faintSpan, html, pill, render, table } from "./dom.js";
import { escapeControls, formatAge, formatBytes, formatCount, formatRate, missing } from "./format.js";

const columns = [
  { heading: "Table", kind: "name" },
  { heading: "Condition", kind: "wraps" },
  { heading: "Rows", kind: "number" },
  { heading: "Memory", kind: "number" },
  { heading: "Changed", kind: "number" },
  { heading: "No match", kind: "number" },
];

export function renderTables(status) {
  byId("joined").hidden = status.tables.length === 0;
  const rows = status.tables.map((t) => ({
    cells: [
      [code(escapeControls(t.name)), faintSpan(` ${t.source}`)],
      describeCondition(t),
      t.loaded ? formatCount(t.rows) : missing,
      t.loaded ? formatBytes(t.bytes) : missing,
      formatAge(t.changed, status),
      describeMisses(t),
    ],
  }));
  render("tables", table(columns, rows));
}

function describeMisses(t) {
  const keyless = t.null_keys > 0 && html("div", { class: "faint" }, `${formatCount(t.null_keys)} with a NULL key`);
  if (t.lookups === 0) {
    return [t.null_keys > 0 ? "no event has had the key" : missing, keyless];
  }
  return [`${formatRate((100 * t.misses) / t.lookups)}%`, faintSpan(` of ${formatCount(t.lookups)}`), keyless];
}

function describeCondition(t) {
  const notes = [escapeControls(t.problem), t.bad_records > 0 && `Bad records left out: ${formatCount(t.bad_records)}`];
  const details = notes.filter(Boolean).map((note) => html("div", { class: "faint" }, note));
  return [pill(conditionOf(t)), ...details];
}

function conditionOf(t) {
  if (!t.loaded) {
    return { label: "loading", tone: "slow" };
  }
  if (t.problem) {
    return { label: t.source === "file" ? "last good copy" : "behind", tone: "bad" };
  }
  return { label: "current", tone: "good" };
}

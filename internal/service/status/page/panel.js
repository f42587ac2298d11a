// Renders the columns of a window. `status` is the body of /status.

import { code, faintParagraph, faintSpan, html, legend, render } from "./dom.js";
import { escapeControls, formatKey, formatWindow } from "./format.js";

export const kindLabels = { open: "still open", records: "committed", early: "early pane", late: "corrected" };

// describeValue takes JSON. It takes a string's quotes off, unless the string is cut short or could pass for a number
// or another literal. Other values stay as they are written, which keeps long integers exact.
function describeValue(json) {
  const isWholeString = /^"(?:[^"\\]|\\.)*"$/su.test(json);
  const isAmbiguous = /^"(?:|null|true|false|-?[\d.]+)"$/.test(json);
  return escapeControls(isWholeString && !isAmbiguous ? JSON.parse(json) : json);
}

// windowElement shows a window under a label, in the colour of a kind. A window with no bounds has a null start.
export function windowElement(window, { kind, label = kindLabels[kind] }, status) {
  const bounds = window.start !== null && faintSpan(formatWindow(window, status));
  const columns = window.columns.flatMap(({ name, value }) => [
    html("dt", {}, escapeControls(name)),
    html("dd", {}, describeValue(value)),
  ]);
  const heading = html("p", {}, legend(kind, label), " ", bounds);
  return html("article", {}, heading, html("dl", { class: "columns" }, columns));
}

// renderPanel takes the row and the bar that the visitor has chosen, or undefined.
export function renderPanel(status, chosen) {
  if (!chosen) {
    render("panel");
    return;
  }
  if (!chosen.bar) {
    render("panel", faintParagraph("That window is no longer listed."));
    return;
  }
  const heading = html("h3", {}, code(formatKey(chosen.row.key)));
  render("panel", heading, windowElement(chosen.bar, { kind: chosen.bar.kind }, status));
}

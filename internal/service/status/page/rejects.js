// Renders the rejects and the warnings. `status` is the body of /status.

import { code, faintParagraph, faintSpan, html, render, table } from "./dom.js";
import { escapeControls, formatAge, formatCount, partitionName } from "./format.js";

const rejectColumns = [
  { heading: "Reason" },
  { heading: "Count", kind: "number" },
  { heading: "Latest", kind: "number" },
  { heading: "From", kind: "wraps" },
];

export function renderRejects(status) {
  if (status.rejects.length === 0) {
    render("rejects", faintParagraph("None since this replica started."));
    return;
  }

  const rows = status.rejects.map((reject) => {
    const origin = partitionName(reject) + (reject.offset === null ? "" : `, offset ${reject.offset}`);
    const detail = reject.detail && html("div", { class: "faint" }, escapeControls(reject.detail));
    return {
      cells: [code(reject.reason), formatCount(reject.count), formatAge(reject.last, status), [origin, detail]],
    };
  });
  render("rejects", table(rejectColumns, rows));
}

export function renderWarnings(status) {
  if (status.warnings.length === 0) {
    render("warnings", faintParagraph("None since this replica started."));
    return;
  }

  const paragraphs = status.warnings.map((warning) => {
    const age = faintSpan(`${formatAge(warning.time, status)}: `);
    const subject = warning.about && [" · ", code(escapeControls(warning.about))];
    const error = warning.error && html("span", { class: "faint error" }, escapeControls(warning.error));
    return html("p", { class: "wraps" }, age, escapeControls(warning.message), subject, error);
  });
  render("warnings", paragraphs);
}

// Renders the group's partitions. `status` is the body of /status.

import { conditions } from "./conditions.js";
import { byId, faintParagraph, faintSpan, pill, render, table } from "./dom.js";
import { formatAge, formatCount, formatTime, partitionName } from "./format.js";

const partitionsShownAtFirst = 16;

const partitionColumns = [
  { heading: "Partition", kind: "name" },
  { heading: "Condition" },
  { heading: "Lag", kind: "number" },
  { heading: "Watermark (UTC)", kind: "number" },
  { heading: "Delay", kind: "number" },
  { heading: "Held", kind: "number" },
];

// worstPartitions picks the partition that holds time back and the partitions that lag most, in their own order.
function worstPartitions(partitions) {
  const worstFirst = [...partitions].sort((a, b) => b.holds_time - a.holds_time || b.lag - a.lag);
  const worst = new Set(worstFirst.slice(0, partitionsShownAtFirst));
  return partitions.filter((p) => worst.has(p));
}

export function renderPartitions(status, showsAll) {
  const button = byId("all-partitions");
  button.hidden = status.partitions.length <= partitionsShownAtFirst;
  button.textContent = showsAll ? "Show those that matter most" : `Show all ${formatCount(status.partitions.length)}`;

  const partitions = showsAll ? status.partitions : worstPartitions(status.partitions);
  if (partitions.length === 0) {
    render("partitions", faintParagraph("Not known yet."));
    return;
  }

  const rows = partitions.map((p) => ({
    attributes: { class: p.holds_time ? "holder" : "" },
    cells: [
      [partitionName(p), !p.local && faintSpan(" *")],
      pill(conditions[p.condition]),
      formatCount(p.lag),
      formatTime(p.watermark, status),
      formatAge(p.watermark, status, ""),
      formatCount(p.held),
    ],
  }));
  const hasRemote = partitions.some((p) => !p.local);
  const footnote = hasRemote && faintParagraph("* Not this replica's, so as of its last commit.");
  render("partitions", table(partitionColumns, rows), footnote);
}

// Renders the chart of committed records and results. `status` is the body of /status.

import { html, legend, render, svg } from "./dom.js";
import { formatRate, formatTime, listCounts } from "./format.js";

export function renderThroughput(status) {
  const history = status.throughput.history;
  const peak = Math.max(0, ...history.flatMap((sample) => [sample.records_per_second, sample.results_per_second]));
  const legends = html("span", {}, legend("records", "records"), legend("results", "results"));
  const outcomes = listCounts(status.records, " · ") || "No record has been committed yet.";
  const since = history.length > 0 && `since ${formatTime(history[0].time, status)}`;

  render(
    "throughput",
    html("p", { class: "split faint" }, legends, `peak ${formatRate(peak)} a second`),
    throughputChart(history, peak),
    html("p", { class: "split faint" }, html("span", {}, outcomes), since),
  );
}

const chartSteps = 120; // as historySteps in throughput.go

// throughputChart is 100 units high and a unit wide for each step. A short history is aligned to the right.
function throughputChart(history, peak) {
  const left = chartSteps - history.length;
  const right = chartSteps - 1;
  const yOf = (rate) => (100 - (95 * rate) / (peak || 1)).toFixed(1);
  const pointsOf = (field) => history.map((sample, i) => `${left + i},${yOf(sample[field])}`).join(" ");
  const records = pointsOf("records_per_second");

  const attributes = {
    class: "chart",
    viewBox: `0 0 ${right} 100`,
    preserveAspectRatio: "none",
    role: "img",
    "aria-label": "Records and results a second",
  };
  return svg(
    "svg",
    attributes,
    svg("polygon", { class: "records", points: `${left},100 ${records} ${right},100` }),
    svg("polyline", { class: "records", points: records }),
    svg("polyline", { class: "results", points: pointsOf("results_per_second") }),
  );
}

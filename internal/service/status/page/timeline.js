// Renders the timeline, with a row for each key and a bar for each window. `status` is the body of /status, and the
// rows are those of lanes.js.

import { Axis } from "./axis.js";
import { byId, faintParagraph, faintSpan, html, legend, render, svg } from "./dom.js";
import { formatKey, formatWindow } from "./format.js";
import { kindLabels } from "./panel.js";

function verticalLine(axis, time, kind) {
  return svg("line", { class: kind, x1: axis.x(time), x2: axis.x(time), y1: 0, y2: "100%" });
}

function barRectangle(bar, { axis, status, chosen }) {
  const start = Date.parse(bar.start);
  return svg("rect", {
    class: bar.identity === chosen.bar ? `${bar.kind} chosen` : bar.kind,
    x: axis.x(start),
    width: axis.width(Math.max(Date.parse(bar.end) - start, axis.shortestBar)),
    y: 4,
    height: 18,
    rx: 3,
    tabindex: 0,
    role: "button",
    "aria-label": `${kindLabels[bar.kind]}, ${formatWindow(bar, status)}`,
    "data-identity": bar.identity,
  });
}

function laneElement(row, view) {
  const { axis, watermark, chosen } = view;
  const label = row.isGone ? "(gone)" : formatKey(row.key);
  const bars = row.bars.map((bar) => barRectangle(bar, view));
  const ticks = axis.ticks.map((time) => verticalLine(axis, time, "tick"));
  const drawing = svg(
    "svg",
    { role: "group", "aria-label": label },
    svg("g", {}, ticks),
    svg("g", {}, bars),
    axis.covers(watermark) && verticalLine(axis, watermark, "watermark"),
  );
  return html(
    "div",
    { class: row.id === chosen.id ? "lane chosen" : "lane", "data-id": row.id },
    html("button", { type: "button", title: label, "aria-disabled": row.isGone }, label),
    drawing,
  );
}

// axisElement has the first date, and the labels of the ticks.
function axisElement(axis) {
  const [date] = new Date(axis.from).toISOString().split("T");
  const labels = axis.ticks.map((time) => svg("text", { x: axis.x(time), y: 16 }, axis.tickLabel(time)));
  return html("div", { class: "lane" }, faintSpan(date), svg("svg", {}, labels));
}

// lanePixels returns the width of a row's drawing, or an upper bound until one is drawn.
function lanePixels() {
  const timeline = byId("timeline");
  return (timeline.querySelector("svg") ?? timeline).getBoundingClientRect().width;
}

// lowestWatermark also counts the shuffles, since a later stage's windows close by that stage's own time.
function lowestWatermark(status) {
  const ofShuffles = status.partitions.filter((p) => p.shuffle && p.watermark !== null).map((p) => p.watermark);
  return Math.min(...[status.time.watermark, ...ofShuffles].map(Date.parse));
}

// renderTimeline marks what is chosen: the id of a key, and the identity of a bar. A failure is why the rows are old.
export function renderTimeline(status, rows, chosen, failure) {
  const note = failure && faintParagraph(`The timeline could not be refreshed: ${failure}.`);
  if (rows.every((row) => row.isGone)) {
    render("timeline", note || faintParagraph("This replica has no open window, and no recent result."));
    return;
  }

  const watermark = lowestWatermark(status);
  const bars = rows.flatMap((row) => row.bars);
  const present = { start: status.now, end: status.now };
  const axis = new Axis(bars.length > 0 ? bars : [present], watermark, lanePixels());
  const lanes = rows.map((row) => laneElement(row, { axis, watermark, status, chosen }));
  const legends = ["open", "records", "late"].map((kind) => legend(kind, kindLabels[kind]));
  render(
    "timeline",
    html("div", {}, lanes),
    axisElement(axis),
    html("p", { class: "faint" }, legends, legend("watermark", "lowest watermark")),
    note,
  );
}

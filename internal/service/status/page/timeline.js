// Renders recent sessions, with a lane for each key and a bar for each window, and the answer to a lookup.
// `status` is the body of /status, and `found` is the body of /status/key. Times here are Unix milliseconds.

import { code, faintParagraph, faintSpan, html, legend, render, svg, table } from "./dom.js";
import { escapeControls, formatCount, formatTime, partitionName } from "./format.js";

const maxLanes = 12;
const maxTicks = 8;

const second = 1000;
const minute = 60 * second;
const hour = 60 * minute;
const day = 24 * hour;

const tickIntervals = [
  ...[1, 2, 5, 10, 15, 30].map((n) => n * second),
  ...[1, 2, 5, 10, 15, 30].map((n) => n * minute),
  ...[1, 2, 6, 12, 24].map((n) => n * hour),
];

// lanesOf returns pairs of a key and its bars. The key that was looked up comes first, and then the keys with the
// latest results, in alphabetical order.
function lanesOf(sessions, found) {
  const lanes = new Map();
  const addBar = (key, window, kind, text) => {
    const bar = { start: Date.parse(window.start), end: Date.parse(window.end), kind, text };
    const hasWindow = bar.start <= bar.end; // false if a bound is null
    const fits = lanes.has(key) || lanes.size < maxLanes;
    if (hasWindow && fits) {
      lanes.set(key, [...(lanes.get(key) ?? []), bar]);
    }
  };

  const isFound = (key) => key === found?.key;
  for (const held of found?.held ?? []) {
    if (held.status === "open") {
      addBar(found.key, held, "open", held.state);
    }
  }
  const ofFoundKey = sessions.filter((session) => isFound(session.key));
  const ofOtherKeys = sessions.filter((session) => !isFound(session.key));
  for (const session of [...ofFoundKey, ...ofOtherKeys]) {
    addBar(session.key, session, session.timing ?? "", session.result);
  }

  return [...lanes].sort(([a], [b]) => isFound(b) - isFound(a) || a.localeCompare(b, "en", { numeric: true }));
}

// Axis maps times to percentages of a lane's width.
class Axis {
  // The axis covers all bars. It also covers the watermark, unless that would more than double its length.
  constructor(bars, watermark) {
    const first = Math.min(...bars.map((bar) => bar.start));
    let last = Math.max(...bars.map((bar) => bar.end));
    if (watermark > last && watermark - last <= last - first) {
      last = watermark;
    }

    const margin = Math.max((last - first) / 50, second);
    this.from = first - margin;
    this.to = last + margin;
    this.length = this.to - this.from;

    const wholeDays = day * Math.ceil(this.length / maxTicks / day);
    this.tickInterval = tickIntervals.find((interval) => this.length / interval <= maxTicks) ?? wholeDays;
    this.ticks = [];
    const firstTick = Math.ceil(this.from / this.tickInterval) * this.tickInterval;
    for (let time = firstTick; time < this.to; time += this.tickInterval) {
      this.ticks.push(time);
    }
  }

  covers(time) {
    return time > this.from && time < this.to;
  }

  width(duration) {
    return `${((100 * duration) / this.length).toFixed(3)}%`;
  }

  x(time) {
    return this.width(time - this.from);
  }

  tickLabel(time) {
    const [date, timeOfDay] = new Date(time).toISOString().split("T");
    if (this.tickInterval >= day) {
      return date;
    }
    const pattern = this.tickInterval >= minute ? "hh:mm" : "hh:mm:ss";
    return timeOfDay.slice(0, pattern.length);
  }
}

function verticalLine(axis, time, kind) {
  return svg("line", { class: kind, x1: axis.x(time), x2: axis.x(time), y1: 0, y2: "100%" });
}

function barRectangle(axis, bar) {
  const shortestVisible = axis.length / 300;
  const attributes = {
    class: bar.kind,
    x: axis.x(bar.start),
    width: axis.width(Math.max(bar.end - bar.start, shortestVisible)),
    y: 4,
    height: 14,
    rx: 3,
  };
  return svg("rect", attributes, svg("title", {}, escapeControls(bar.text)));
}

// laneCells returns a lane's two cells in the grid: its key, and its drawing.
function laneCells(axis, key, bars, watermark) {
  const label = escapeControls(key) || "(empty)";
  const button = html("button", { type: "button", "data-key": key, title: "Look this key up" }, label);
  const drawing = svg(
    "svg",
    { "data-key": key, role: "img", "aria-label": `${bars.length} windows` },
    axis.ticks.map((time) => verticalLine(axis, time, "tick")),
    bars.map((bar) => barRectangle(axis, bar)),
    axis.covers(watermark) && verticalLine(axis, watermark, "watermark"),
  );
  return [button, drawing];
}

// axisCells returns the last two cells in the grid: the first date, and the labels of the ticks.
function axisCells(axis) {
  const [date] = new Date(axis.from).toISOString().split("T");
  const labels = axis.ticks.map((time) => svg("text", { x: axis.x(time), y: 16 }, axis.tickLabel(time)));
  return [faintSpan(date), svg("svg", {}, labels)];
}

export function renderTimeline(status, found) {
  const lanes = lanesOf(status.sessions, found);
  if (lanes.length === 0) {
    const text = "This replica has committed no result yet. A session comes out once the watermark passes its end.";
    render("timeline", faintParagraph(text));
    return;
  }

  const watermark = Date.parse(status.time.watermark);
  const allBars = lanes.flatMap(([, bars]) => bars);
  const axis = new Axis(allBars, watermark);
  const cells = lanes.flatMap(([key, bars]) => laneCells(axis, key, bars, watermark));
  const legends = [
    legend("records", "committed"),
    legend("late", "corrected"),
    legend("open", "still open"),
    legend("watermark", "lowest watermark"),
  ];
  render(
    "timeline",
    html("div", { class: "lanes" }, cells, axisCells(axis)),
    html("p", { class: "faint" }, legends, "Point at a bar for its result, or click it to look its key up."),
  );
}

const heldColumns = [
  { heading: "Partition" },
  { heading: "Stage", kind: "number" },
  { heading: "Status" },
  { heading: "So far", kind: "wraps" },
];

export function renderLookup(status, found) {
  const key = code(escapeControls(found.key));
  const others = found.partitions - found.searched;
  const named = found.elsewhere.slice(0, 5).map(partitionName);
  if (others > named.length) named.push(`${formatCount(others - named.length)} more`);
  const lives = found.partitions === 1 ? "lives" : "may live";
  const scopeText =
    `The key ${lives} in ${named.join(", ")}, which this replica does not run. ` +
    "Ask the replica that does, or run sessionizer state --key.";
  const scope = others > 0 && faintParagraph(scopeText);
  if (found.held.length === 0) {
    const verdict = others > 0 ? "This replica holds nothing for " : "Nothing is held for ";
    render("found", html("p", { class: "wraps" }, verdict, key, "."), scope);
    return;
  }

  const rows = found.held.map((held) => ({
    cells: [partitionName(held), formatCount(held.stage), held.status, code(escapeControls(held.state))],
  }));
  render(
    "found",
    html("p", { class: "wraps" }, "Held for ", key, ` at ${formatTime(status.now, status)}:`),
    html("div", { class: "scrolls" }, table(heldColumns, rows)),
    found.more > 0 && faintParagraph(`And ${formatCount(found.more)} more.`),
    scope,
  );
}

import { faint, html, show, svg, table } from "./dom.js";
import { moment, partitionName, visible, whole } from "./words.js";

const mostKeys = 12;
const second = 1000;
const tickLengths = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400].map((s) => s * second);

// rowsOf gives the key that was looked up the first row, and the others by their latest result.
function rowsOf(sessions, found) {
  const rows = new Map();
  const add = (key, window, kind, text) => {
    const bar = { start: Date.parse(window.start), end: Date.parse(window.end), kind, text };
    if (bar.start <= bar.end && (rows.has(key) || rows.size < mostKeys)) rows.set(key, [...(rows.get(key) ?? []), bar]);
  };
  for (const held of found?.held ?? []) if (held.status === "open") add(found.key, held, "open", held.state);
  for (const s of sessions) if (s.key === found?.key) add(s.key, s, s.timing ?? "", s.result);
  for (const s of sessions) if (s.key !== found?.key) add(s.key, s, s.timing ?? "", s.result);
  return [...rows].sort(([a], [b]) => (b === found?.key) - (a === found?.key) || a.localeCompare(b, "en", { numeric: true }));
}

export function showTimeline(status, found) {
  const rows = rowsOf(status.sessions, found);
  if (rows.length === 0) {
    show("timeline", faint("This replica has committed no result yet. A session comes out once the watermark passes its end."));
    return;
  }
  const bars = rows.flatMap(([, some]) => some);
  const watermark = Date.parse(status.time.watermark);
  let from = Math.min(...bars.map((b) => b.start)), to = Math.max(...bars.map((b) => b.end));
  if (watermark > to && watermark - to <= to - from) to = watermark;
  const margin = Math.max((to - from) / 50, second);
  [from, to] = [from - margin, to + margin];
  const share = (length) => `${((100 * length) / (to - from)).toFixed(3)}%`;
  const line = (time, kind) => svg("line", { class: kind, x1: share(time - from), x2: share(time - from), y1: 0, y2: "100%" });

  const day = tickLengths.at(-1);
  const tick = tickLengths.find((length) => (to - from) / length <= 8) ?? day * Math.ceil((to - from) / 8 / day);
  const ticks = [];
  for (let t = Math.ceil(from / tick) * tick; t < to; t += tick) ticks.push(t);
  const label = (t) => new Date(t).toISOString().slice(...(tick >= day ? [0, 10] : [11, tick >= 60 * second ? 16 : 19]));

  show("timeline",
    html("div", { class: "lanes" },
      rows.flatMap(([key, some]) => [
        html("button", { type: "button", "data-key": key, title: "Look this key up" }, visible(key) || "(empty)"),
        svg("svg", { "data-key": key, role: "img", "aria-label": `${some.length} windows` },
          ticks.map((t) => line(t, "tick")),
          some.map((b) => svg("rect", { class: b.kind, x: share(b.start - from), width: share(Math.max(b.end - b.start, (to - from) / 300)), y: 4, height: 14, rx: 3 },
            svg("title", {}, visible(b.text)))),
          watermark > from && watermark < to && line(watermark, "watermark")),
      ]),
      html("span", { class: "faint" }, new Date(from).toISOString().slice(0, 10)),
      svg("svg", {}, ticks.map((t) => svg("text", { x: share(t - from), y: 16 }, label(t))))),
    html("p", { class: "faint" }, [["records", "committed"], ["late", "corrected"], ["open", "still open"], ["watermark", "lowest watermark"]]
      .map(([kind, words]) => html("span", { class: `key ${kind}` }, words)), "Point at a bar for its result, or click it to look its key up."));
}

export function showFound(status, found) {
  const key = html("code", {}, visible(found.key));
  const scope = found.searched < found.partitions &&
    faint(`This replica has ${whole(found.searched)} of the ${whole(found.partitions)} partitions that hold state. sessionizer state --key searches them all.`);
  show("found", found.held.length === 0 ? html("p", { class: "wraps" }, "Nothing is held for ", key, ".") : [
    html("p", { class: "wraps" }, "Held for ", key, ` at ${moment(status.now, status)}:`),
    html("div", { class: "scrolls" }, table([["Partition"], ["Stage", "number"], ["Status"], ["So far", "wraps"]],
      found.held.map((h) => [{}, partitionName(h), whole(h.stage), h.status, html("code", {}, visible(h.state))]))),
    found.more > 0 && faint(`And ${whole(found.more)} more.`),
  ], scope);
}

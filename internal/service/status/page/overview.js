// Renders what the replica is, what it runs, and its main figures. `status` is the body of /status.

import { code, faintSpan, html, pill, render } from "./dom.js";
import { formatAge, formatBytes, formatCount, formatRate, formatTime, listCounts, missing } from "./format.js";

const sum = (numbers) => numbers.reduce((total, n) => total + n, 0);

export function renderIdentity(status) {
  const group = html("span", {}, "group ", html("strong", {}, status.group));
  const phase = pill({ label: status.phase, tone: status.phase === "running" ? "good" : "slow" });
  const details = [status.instance, status.version, `started ${formatAge(status.started, status)}`];
  render("identity", group, phase, ...throttlePills(status), faintSpan(details.filter(Boolean).join(" · ")));
}

const throttleLabels = { write: "writes throttled", fetch: "fetches throttled", other: "requests throttled" };

function throttlePills(status) {
  return status.throttling.traffic.map((traffic) => pill({ label: throttleLabels[traffic], tone: "slow" }));
}

function figure(name, value, note) {
  return html("div", {}, html("dt", {}, name), html("dd", {}, value), html("dd", { class: "faint" }, note));
}

export function renderFigures(status) {
  const { state, throughput } = status;
  const watermark = status.time.watermark;
  const records = sum(Object.values(status.records));
  const lags = status.partitions.filter((p) => !p.shuffle && p.lag !== null).map((p) => p.lag);
  const timeNote = (time) => (time ? `${formatTime(time, status)} UTC` : "none yet");

  render(
    "figures",
    figure("Records a second", formatRate(throughput.records_per_second), `${formatCount(records)} in all`),
    figure("Results a second", formatRate(throughput.results_per_second), `${formatCount(status.results)} in all`),
    figure("Lag", lags.length > 0 ? formatCount(sum(lags)) : missing, "offsets, in the group"),
    figure("Watermark", formatAge(watermark, status, "behind"), timeNote(watermark)),
    figure("Open windows", formatCount(state.open_windows), otherStateNote(state)),
    figure("State", formatBytes(state.bytes), memoryNote(state)),
    figure("Last commit", formatAge(status.last_commit, status), timeNote(status.last_commit)),
  );
}

function otherStateNote(state) {
  const counts = {
    closed: state.closed_windows,
    "rows waiting": state.waiting_events,
    "running keys": state.running_keys,
    "keys split over partitions": state.split_keys,
  };
  return listCounts(counts, ", ") || "in this replica";
}

function memoryNote(state) {
  if (state.memory_short) {
    return "memory is short";
  }
  return state.memory_limit_bytes ? `limit ${formatBytes(state.memory_limit_bytes)}` : "no limit";
}

export function renderQuery(status) {
  const input = code(status.input_topics.join(", "));
  const output = code(status.output_topic || "stdout");
  render("topics", input, " → ", output, faintSpan(", with dead letters in "), code(status.dead_letter_topic));
  render("query", status.query);
  render("plan", status.plan);
}

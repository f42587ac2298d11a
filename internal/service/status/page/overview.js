// Renders the parts of the page that need no SESSIONIZER_STATUS_SESSIONS. `status` is the body of /status.

import { byId, code, faintParagraph, faintSpan, html, legend, render, svg, table } from "./dom.js";
import {
  escapeControls,
  formatAge,
  formatBytes,
  formatCount,
  formatRate,
  formatTime,
  missing,
  partitionName,
} from "./format.js";
import { renderTables } from "./tables.js";

// Each condition has a label, and a tone that says how much it should worry.
const conditions = {
  live: { label: "live", tone: "good" },
  idle: { label: "idle", tone: "calm" },
  paused: { label: "paused", tone: "calm" },
  unknown: { label: "unknown", tone: "calm" },
  empty: { label: "no events yet", tone: "slow" },
  quiet: { label: "quiet", tone: "slow" },
  confirming: { label: "confirming a jump", tone: "slow" },
  old_events: { label: "old events", tone: "slow" },
  lagging: { label: "lagging", tone: "slow" },
  key: { label: "held by a key", tone: "slow" },
  throttled: { label: "throttled", tone: "slow" },
  congested: { label: "congested", tone: "slow" },
  restoring: { label: "restoring", tone: "slow" },
  unclaimed: { label: "not started", tone: "slow" },
  no_event_time: { label: "no event time", tone: "bad" },
  schema_registry: { label: "needs a schema", tone: "bad" },
  table: { label: "waits for a table", tone: "bad" },
  no_memory: { label: "needs memory", tone: "bad" },
  blocked: { label: "blocked", tone: "bad" },
  stalled: { label: "stalled", tone: "bad" },
  commit_stuck: { label: "cannot commit", tone: "bad" },
  unreachable: { label: "unreachable", tone: "bad" },
};

export function renderOverview(status, showsAllPartitions) {
  renderIdentity(status);
  renderTime(status);
  renderFigures(status);
  renderThroughput(status);
  renderPartitions(status, showsAllPartitions);
  renderTables(status);
  renderRejects(status);
  renderWarnings(status);
  renderPlan(status);
}

const pill = ({ label, tone }) => html("span", { class: `pill ${tone}` }, label);

const sum = (numbers) => numbers.reduce((total, n) => total + n, 0);

function renderIdentity(status) {
  document.title = `${status.group} · sessionizer`;

  const group = html("span", {}, "group ", html("strong", {}, status.group));
  const phase = pill({ label: status.phase, tone: status.phase === "running" ? "good" : "slow" });
  const details = [status.instance, status.version, `started ${formatAge(status.started, status)}`];
  render("identity", group, phase, ...throttlePills(status), faintSpan(details.filter(Boolean).join(" · ")));
}

const throttleLabels = { write: "writes throttled", fetch: "fetches throttled", other: "requests throttled" };

function throttlePills(status) {
  return status.throttling.traffic.map((traffic) => pill({ label: throttleLabels[traffic], tone: "slow" }));
}

// renderTime renders the banner that says which partition holds time back.
function renderTime(status) {
  const { held_by: holder, reason } = status.time;
  byId("time").className = `wide ${conditions[reason]?.tone ?? "calm"}`;

  let heading = "No partition holds time back";
  let explanation = status.time.explanation;
  const loading = status.tables.find((t) => !t.loaded && t.problem);
  if (loading) {
    heading = "Loading a table";
    explanation = escapeControls(`No event is read before the table ${loading.name} is whole: ${loading.problem}.`);
  } else if (status.phase === "starting") {
    heading = "Starting";
    explanation = status.warnings[0]?.error ?? "Waiting for Kafka, Redis and the topics.";
  } else if (holder) {
    heading = `${partitionName(holder)} holds time back`;
  } else if (reason === "key") {
    heading = `A key holds stage ${status.time.holding_key.stage + 1} back`;
  } else if (reason === "unknown") {
    heading = "Not known yet";
  }
  render("time", html("h2", {}, heading), html("p", {}, explanation));
}

function figure(name, value, note) {
  return html("div", {}, html("dt", {}, name), html("dd", {}, value), html("dd", { class: "faint" }, note));
}

function renderFigures(status) {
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

// listCounts takes an object of counts by label, and leaves out the counts that are 0.
function listCounts(counts, separator) {
  return Object.entries(counts)
    .filter(([, count]) => count > 0)
    .map(([label, count]) => `${formatCount(count)} ${label}`)
    .join(separator);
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

function renderThroughput(status) {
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

const partitionsShownAtFirst = 16;

const partitionColumns = [
  { heading: "Partition" },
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

function renderPartitions(status, showsAll) {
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

const rejectColumns = [
  { heading: "Reason" },
  { heading: "Count", kind: "number" },
  { heading: "Latest", kind: "number" },
  { heading: "From", kind: "wraps" },
];

function renderRejects(status) {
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

function renderWarnings(status) {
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

function renderPlan(status) {
  const input = code(status.input_topics.join(", "));
  const output = code(status.output_topic || "stdout");
  render("topics", input, " → ", output, faintSpan(", with dead letters in "), code(status.dead_letter_topic));
  render("plan", status.plan);
}

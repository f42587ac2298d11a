import { byId, faint, html, show, svg, table } from "./dom.js";
import { age, bytes, moment, none, partitionName, rate, visible, whole } from "./words.js";

// Each condition's words, and how much it should worry.
const conditions = {
  live: ["live", "good"],
  idle: ["idle", "calm"],
  paused: ["paused", "calm"],
  unknown: ["unknown", "calm"],
  empty: ["no events yet", "slow"],
  quiet: ["quiet", "slow"],
  old_events: ["old events", "slow"],
  lagging: ["lagging", "slow"],
  congested: ["congested", "slow"],
  restoring: ["restoring", "slow"],
  unclaimed: ["not started", "slow"],
  no_event_time: ["no event time", "bad"],
  schema_registry: ["needs a schema", "bad"],
  blocked: ["blocked", "bad"],
  stalled: ["stalled", "bad"],
  commit_stuck: ["cannot commit", "bad"],
  unreachable: ["unreachable", "bad"],
};

const pill = (text, tone) => html("span", { class: `pill ${tone}` }, text);

export function showIdentity(status) {
  document.title = `${status.group} · sessionizer`;
  show("identity", html("span", {}, "group ", html("strong", {}, status.group)), pill(status.phase, status.phase === "running" ? "good" : "slow"),
    html("span", { class: "faint" }, [status.instance, status.version, `started ${age(status.started, status)}`].filter(Boolean).join(" · ")));
}

export function showTime(status) {
  const { held_by: holder, reason, explanation } = status.time;
  byId("time").className = `wide ${conditions[reason]?.[1] ?? "calm"}`;
  if (status.phase === "starting") {
    show("time", html("h2", {}, "Starting"), html("p", {}, status.warnings[0]?.error ?? "Waiting for Kafka, Redis and the topics."));
    return;
  }
  show("time", html("h2", {}, holder ? `${partitionName(holder)} holds time back` : reason === "unknown" ? "Not known yet" : "No partition holds time back"), html("p", {}, explanation));
}

export function showFigures(status) {
  const { state, records, throughput } = status;
  const lags = status.partitions.filter((p) => !p.shuffle && p.lag !== null).map((p) => p.lag);
  const figure = (name, value, note) => html("div", {}, html("dt", {}, name), html("dd", {}, value), html("dd", { class: "faint" }, note));
  const others = [[state.closed_windows, "closed"], [state.waiting_events, "rows waiting"], [state.running_keys, "running keys"]];
  show("figures",
    figure("Records a second", rate(throughput.records_per_second), `${whole(Object.values(records).reduce((a, b) => a + b, 0))} in all`),
    figure("Results a second", rate(throughput.results_per_second), `${whole(status.results)} in all`),
    figure("Lag", lags.length ? whole(lags.reduce((a, b) => a + b)) : none, "offsets, in the group"),
    figure("Watermark", age(status.time.watermark, status, "behind"), status.time.watermark ? `${moment(status.time.watermark, status)} UTC` : "none yet"),
    figure("Open windows", whole(state.open_windows), others.filter(([n]) => n).map(([n, what]) => `${whole(n)} ${what}`).join(", ") || "in this replica"),
    figure("State", bytes(state.bytes), state.memory_short ? "memory is short" : state.memory_limit_bytes ? `limit ${bytes(state.memory_limit_bytes)}` : "no limit"),
    figure("Last commit", age(status.last_commit, status), status.last_commit ? `${moment(status.last_commit, status)} UTC` : "none yet"));
}

const chartSteps = 120;

export function showThroughput(status) {
  const history = status.throughput.history;
  const peak = Math.max(0, ...history.flatMap((s) => [s.records_per_second, s.results_per_second]));
  const first = chartSteps - history.length;
  const points = (name) => history.map((s, i) => `${first + i},${(100 - (95 * s[name]) / (peak || 1)).toFixed(1)}`).join(" ");
  const outcomes = Object.entries(status.records).filter(([, n]) => n).map(([name, n]) => `${whole(n)} ${name}`);
  show("throughput",
    html("p", { class: "split faint" }, html("span", {}, html("span", { class: "key records" }, "records"), html("span", { class: "key results" }, "results")),
      `peak ${rate(peak)} a second`),
    svg("svg", { class: "chart", viewBox: `0 0 ${chartSteps - 1} 100`, preserveAspectRatio: "none", role: "img", "aria-label": "Records and results a second" },
      svg("polygon", { class: "records", points: `${first},100 ${points("records_per_second")} ${chartSteps - 1},100` }),
      svg("polyline", { class: "records", points: points("records_per_second") }),
      svg("polyline", { class: "results", points: points("results_per_second") })),
    html("p", { class: "split faint" }, html("span", {}, outcomes.join(" · ") || "No record has been committed yet."),
      history.length > 0 && `since ${moment(history[0].time, status)}`));
}

const fewPartitions = 16;

export function showPartitions(status, all) {
  let partitions = status.partitions;
  const button = byId("all-partitions");
  button.hidden = partitions.length <= fewPartitions;
  button.textContent = all ? "Show those that matter most" : `Show all ${whole(partitions.length)}`;
  if (!all) {
    const worst = new Set([...partitions].sort((a, b) => b.holds_time - a.holds_time || b.lag - a.lag).slice(0, fewPartitions));
    partitions = partitions.filter((p) => worst.has(p));
  }
  const shared = partitions.some((p) => !p.local);
  show("partitions", partitions.length === 0 ? faint("Not known yet.") : table(
    [["Partition"], ["Condition"], ["Lag", "number"], ["Watermark (UTC)", "number"], ["Delay", "number"], ["Held", "number"]],
    partitions.map((p) => [{ class: p.holds_time ? "holder" : "" },
      [partitionName(p), !p.local && html("span", { class: "faint" }, " *")], pill(...conditions[p.condition]),
      whole(p.lag), moment(p.watermark, status), age(p.watermark, status, ""), whole(p.held)])),
    shared && faint("* Not this replica's, so as of its last commit."));
}

export function showRejects(status) {
  const origin = (r) => partitionName(r) + (r.offset === null ? "" : `, offset ${r.offset}`);
  show("rejects", status.rejects.length === 0 ? faint("None since this replica started.") : table(
    [["Reason"], ["Count", "number"], ["Latest", "number"], ["From", "wraps"]],
    status.rejects.map((r) => [{}, html("code", {}, r.reason), whole(r.count), age(r.last, status),
      [origin(r), r.detail && html("div", { class: "faint" }, visible(r.detail))]])));
}

export function showWarnings(status) {
  show("warnings", status.warnings.length === 0 ? faint("None since this replica started.") : status.warnings.map((w) =>
    html("p", { class: "wraps" }, html("span", { class: "faint" }, `${age(w.time, status)}: `), visible(w.message),
      w.about && " · ", w.about && html("code", {}, visible(w.about)),
      w.error && html("span", { class: "faint error" }, visible(w.error)))));
}

export function showPlan(status) {
  const topic = (name) => html("code", {}, name);
  show("topics", topic(status.input_topics.join(", ")), " → ", topic(status.output_topic || "stdout"),
    html("span", { class: "faint" }, ", with dead letters in "), topic(status.dead_letter_topic));
  show("plan", status.plan);
}

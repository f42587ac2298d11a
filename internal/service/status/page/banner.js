// Renders the banner, which says first what matters most. `status` is the body of /status.
// A finding has a tone, a heading and an explanation.

import { conditions } from "./conditions.js";
import { byId, html, render } from "./dom.js";
import { escapeControls, formatAge, formatCount, partitionName } from "./format.js";
import { reasons } from "./reasons.js";

export function renderBanner(status) {
  const findings = findingsOf(status);
  byId("time").className = `wide ${findings[0].tone}`;
  const parts = ({ heading, explanation }) => [
    html("h2", {}, escapeControls(heading)),
    html("p", {}, escapeControls(explanation)),
  ];
  render("time", findings.flatMap(parts));
}

function findingsOf(status) {
  const ofTime = timeFinding(status);
  const ofInput = rejectsFinding(status) ?? keyFinding(status);
  if (!ofInput) {
    return [ofTime];
  }
  if (status.time.reason === "no_event_time") {
    return [ofInput]; // it is the cause
  }
  if (ofTime.tone === "bad") {
    return [ofTime, ofInput]; // nothing is being read, so the rejects are older news
  }
  return ofTime.tone === "slow" ? [ofInput, ofTime] : [ofInput];
}

function timeFinding(status) {
  const { held_by: holder, reason, explanation } = status.time;
  const finding = { tone: conditions[reason]?.tone ?? "calm", heading: "No partition holds time back", explanation };
  const loading = status.tables.find((t) => !t.loaded && t.problem);
  if (loading) {
    finding.heading = "Loading a table";
    finding.explanation = `No event is read before the table ${loading.name} is whole: ${loading.problem}.`;
  } else if (status.phase === "starting") {
    finding.heading = "Starting";
    finding.explanation = status.warnings[0]?.error ?? "Waiting for Kafka, Redis and the topics.";
  } else if (holder) {
    finding.heading = `${partitionName(holder)} holds time back`;
  } else if (reason === "key") {
    finding.heading = `A key holds stage ${status.time.holding_key.stage + 1} back`;
  } else if (reason === "unknown") {
    finding.heading = "Not known yet";
  }
  return finding;
}

// rejectsFinding returns undefined if few of the latest records and results were rejected.
function rejectsFinding(status) {
  if (!status.rejecting) {
    return undefined;
  }
  const { of, latest, rejected, reason } = status.rejecting;
  const percent = Math.floor((100 * rejected) / latest);
  const newest = status.rejects.find((reject) => reject.reason === reason);
  const sentences = [
    reasons[reason],
    ...fieldsToBlame(reason, status).map(describeMissing),
    `That is ${formatCount(rejected)} of ${formatCount(latest)}.`,
    `The last was from ${partitionName(newest)}, ${formatAge(newest.last, status)}` +
      (newest.detail ? `: ${newest.detail}` : "."),
  ];
  return {
    tone: percent >= 50 ? "bad" : "slow",
    heading: `${percent}% of the latest ${of} were rejected: ${reason}`,
    explanation: sentences.join(" "),
  };
}

const keyFields = (status) => status.missing_fields.filter((field) => field.is_key);

// fieldsToBlame returns the missing fields that may be the cause of some rejects.
function fieldsToBlame(reason, status) {
  const mayLackField = ["null_key", "bad_time", "bad_gap"].includes(reason);
  const ofKey = keyFields(status);
  if (!mayLackField || (reason === "null_key" && ofKey.length > 0)) {
    return ofKey;
  }
  return status.missing_fields;
}

function describeMissing({ field, did_you_mean: nearest }) {
  return `No record has had the field ${field}.` + (nearest ? ` Did you mean ${nearest}?` : "");
}

// keyFinding is for a key that is always NULL, which only sessions reject. It returns undefined for any other key.
function keyFinding(status) {
  const fields = keyFields(status);
  if (fields.length === 0) {
    return undefined;
  }
  return {
    tone: "slow",
    heading: `The key lacks ${fields.map(({ field }) => field).join(", ")}`,
    explanation: [...fields.map(describeMissing), "So that part of the key is the same for every event."].join(" "),
  };
}

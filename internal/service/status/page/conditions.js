// Names the conditions of partitions.

// Each condition has a label, and a tone that says how much it should worry.
export const conditions = {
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
  no_event_time: { label: "none accepted", tone: "bad" },
  schema_registry: { label: "needs a schema", tone: "bad" },
  table: { label: "waits for a table", tone: "bad" },
  no_memory: { label: "needs memory", tone: "bad" },
  blocked: { label: "blocked", tone: "bad" },
  stalled: { label: "stalled", tone: "bad" },
  commit_stuck: { label: "cannot commit", tone: "bad" },
  unreachable: { label: "unreachable", tone: "bad" },
};

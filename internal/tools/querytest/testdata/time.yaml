name: A late event corrects its session, until the session expires.
settings: {SESSIONIZER_WATERMARK_DELAY: 1m, Allowed-Lateness: 10m}
query: SELECT u, count(*) AS n FROM e GROUP BY u, SESSION(t, '30m')
steps:
  - send: {u: a, t: 2026-03-01T10:00:00Z}
  - send: {u: b, t: 2026-03-01T10:31:00Z}
    expect: {u: a, n: 1, _pane.timing: on_time, window_end: "2026-03-01 11:30:00+01:00"}
  - send: {u: a, t: 2026-03-01T09:59:00Z}
    expect: {u: a, n: 2, _pane: {timing: late}}
  - advance: {to: 2026-03-01T10:40:00Z}
  - send: {u: a, t: 2026-03-01T09:58:00Z}
  - expect_rejected: {reason: late, record.u: a}
  - advance: END
  - expect: {u: b}
  - send: {u: b, t: 2026-03-01T10:45:00Z}
  - advance: {by: 30 minutes}
  - expect: {u: b, n: 1}
---
name: Early panes come out after each step.
settings: {early_interval: 1h}
query: SELECT u, count(*) AS n FROM e GROUP BY u, SESSION(t, '30m')
steps:
  - {send: [{u: a, t: 1}, {u: a, t: 2}], expect: {n: 2, _pane.timing: early}}
  - {advance: 1s, expect: []}
  - {send: {u: a, t: 9}, expect: {n: 3, _pane.timing: early}}
  - {advance: 1809, expect: {n: 3, _pane.timing: on_time}}
---
name: So do running aggregates.
settings: {time: t}
query: SELECT u, sum(v) AS total FROM e GROUP BY u
steps:
  - {send: [{u: a, t: 1, v: 0.1}, {u: a, t: 2, v: 0.2}], expect: {total: 0.30}}
  - send: {u: a, t: 3, v: many}
  - expect_warnings: {reason: not_a_number, value: many}
  - expect: {total: 0.3}

name: YAML changes no value.
settings: {time: t}
query: SELECT CAST(v AS VARCHAR) AS text FROM e
x-event: &event {t: 1, v: merged}
steps:
  - send:
      - {t: 1, v: 007}
      - {t: 1, v: no}
      - {t: 1, v: 0x1F}
      - {t: 1, v: 1_000}
      - {t: 1, v: 12:30}
      - {t: 1, v: 1.10}
      - {t: 1, v: 123456789012345678901234567890}
      - {t: 1, v: 2026-03-01 10:00:00}
      - {t: 1, v: ~}
      - {t: 1, v: !!str null}
      - {<<: *event}
      - {v: own, <<: *event}
  - expect: [{text: "007"}, {text: "no"}, {text: "0x1F"}, {text: "1_000"}, {text: "12:30"}, {text: "1.10"},
             {text: "123456789012345678901234567890"}, {text: "2026-03-01 10:00:00"}, {text: null}, {text: "null"},
             {text: merged}, {text: own}]
---
name: Rows may name different columns.
settings: {time: t}
query: SELECT * FROM e
steps:
  - send: |
      {"t": 1, "k": "a", "v": 1}
      {"t": 2, "k": "a", "v": 2, "a.b": {"c": 3}}
  - expect: [{k: a}, {v: 1, a.b.c: null}]

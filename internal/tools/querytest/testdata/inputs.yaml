name: A file is read as replay reads it, and so is a table.
query: |
  SELECT e.u, sum(price) AS spent, first(p.plan) AS plan, first(f.name) AS name
  FROM e JOIN plans AS p ON p.u = e.u JOIN 'names.csv' AS f ON f.u = e.u
  GROUP BY e.u, SESSION(e.t, '30m')
tables:
  plans: [{u: a, plan: gold}]
steps:
  - send: events.csv
  - send: {file: events.csv}
  - send: {u: a, t: 2026-03-01T10:02:00Z, price: 1}
  - advance: end
  - expect: {u: a, spent: 8.5, plan: gold, name: Ada}
---
name: A header makes a file CSV, whatever its ending.
settings: {time: t}
query: SELECT v FROM e
steps: [{send: export.txt}, {expect: {v: a}}]
---
name: Records have keys, timestamps and headers.
settings: {key_format: long, input_topics: [clicks]}
query: SELECT _key AS id, _topic AS topic, header('h') AS h, v FROM e
steps:
  - send_records: {key: 7, timestamp: 2026-03-01T10:00:00Z, headers: {h: x}, value: {v: 1}}
  - expect: {id: 7, topic: clicks, h: x, v: 1, _timestamp: 2026-03-01T10:00:00.000Z}
---
name: With no query, sessions go by the Kafka key.
steps:
  - send_records: [{key: 007, timestamp: 1772359200000, value: {}}]
  - advance: 30m
  - expect: {window.start: 2026-03-01T10:00:00Z}
---
name: Events stand in for binary records.
settings: {format: avro, time: t, schema_registry_url: "http://127.0.0.1:1"}
query: SELECT v FROM e
steps: [{send: {t: 1, v: 2}}, {expect: {v: 2}}]
---
name: Plain text is sent as it is.
settings: {format: raw_string, time: "split_part(value, ' ', 1)"}
query: SELECT value FROM e
steps: [{send: [1 one]}, {expect: {value: 1 one}}]

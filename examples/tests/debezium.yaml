# The snapshot's row is left out, and a deleted cart has its last values.
settings:
  format: connect_json
query_file: ../debezium.sql
steps:
  - send: ../debezium.jsonl
  - advance: end
  - expect:
      - {customer: ada, changes: [c, u], status: paid, cents: 8950}
      - {customer: bo, changes: [c, d], status: open, cents: 25900}

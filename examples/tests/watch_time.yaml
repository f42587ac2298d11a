# Ada plays for 16 seconds, pauses, and plays for 10 more.
query_file: ../watch_time.sql
steps:
  - send: ../heartbeats.jsonl
  - advance: end
  - expect:
      - {viewer: ada, video: knots, watched: 26}
      - {viewer: bo, video: knots, watched: 7}

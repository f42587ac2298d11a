# Each ping covers up to a minute, and pump-2 sends two in five minutes.
query_file: ../uptime.sql
steps:
  - send: ../pings.jsonl
  - advance: end
  - expect:
      - {device: pump-1, percent_up: 100}
      - {device: pump-2, percent_up: 40}

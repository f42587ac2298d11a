# Bo is away from 10:01:10 to 11:20:00.
query_file: ../return_visits.sql
steps:
  - send: ../clicks.jsonl
  - advance: end
  - expect:
      - {user_id: ada, visit: 1, seconds_away: null}
      - {user_id: bo, visit: 1, seconds_away: null}
      - {user_id: bo, visit: 2, seconds_away: 4730}

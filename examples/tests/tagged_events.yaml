# Ada's second and third clicks arrive in the wrong order.
query_file: ../tagged_events.sql
steps:
  - send: ../clicks.jsonl
  - advance: end
  - expect:
      - {user_id: ada, page: /sale, step: 1, seconds_on_page: 270}
      - {user_id: ada, page: /p/boots, step: 2, seconds_on_page: 2}
      - {user_id: ada, page: /cart, step: 3, seconds_on_page: 283}
      - {user_id: ada, page: /checkout, step: 4, seconds_on_page: null}
      - {user_id: bo, page: /, step: 1, seconds_on_page: null}
      - {user_id: bo, page: /p/tent, step: 1, seconds_on_page: 160}
      - {user_id: bo, page: /p/flask, step: 2, seconds_on_page: null}

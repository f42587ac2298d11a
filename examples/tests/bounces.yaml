# Bo's first visit is one page.
query_file: ../bounces.sql
steps:
  - send: ../clicks.jsonl
  - advance: end
  - expect:
      - {user_id: ada, entry: /sale, exit: /checkout, pages: 4, bounced: false}
      - {user_id: bo, entry: /, exit: /, pages: 1, bounced: true}
      - {user_id: bo, entry: /p/tent, exit: /p/flask, pages: 2, bounced: false}

# Three pages tie in the first hour, and the first two by name are kept.
query_file: ../top_pages.sql
steps:
  - send: ../clicks.jsonl
  - advance: end
  - expect:
      - {page: /, views: 1, window.start: 2026-03-01T10:00:00Z}
      - {page: /p/boots, views: 1, window.start: 2026-03-01T10:00:00Z}
      - {page: /p/flask, views: 1, window.start: 2026-03-01T11:00:00Z}
      - {page: /p/tent, views: 1, window.start: 2026-03-01T11:00:00Z}

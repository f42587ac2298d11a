# A session takes events from several batches.
query_file: ../segment.sql
steps:
  - send: ../segment.jsonl
  - advance: end
  - expect:
      - {source: shop, visitor: a-17, user: ada, events: 3, entry: /sale, revenue: 89.5}
      - {source: shop, visitor: a-42, user: null, events: 1, entry: /, revenue: null}
      - {source: shop, visitor: a-42, user: null, events: 2, entry: /p/tent, revenue: null}

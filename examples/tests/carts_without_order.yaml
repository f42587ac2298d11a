# Ada orders after exactly 30 minutes, which counts. Bo orders 38 minutes after his first item, and Cy before hers.
query_file: ../carts_without_order.sql
steps:
  - send: ../orders.jsonl
  - advance: end
  - expect:
      - {person: user:bo, sku: sku-3, added: 2026-03-01T10:02:00Z}
      - {person: user:cy, sku: sku-4, added: 2026-03-01T10:05:00Z}
      - {sku: sku-5, added: 2026-03-01T10:10:00Z}

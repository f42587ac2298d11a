# Ada views a tent on her phone and buys it on her laptop. Bo stops at the checkout.
query_file: ../checkout_funnel.sql
steps:
  - send: ../journeys.jsonl
  - advance: end
  - expect:
      - {category: camping, viewed: 2, carted: 2, checked_out: 2, bought: 1}
      - {category: footwear, viewed: 2, carted: 1, checked_out: 0, bought: 0}

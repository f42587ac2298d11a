# A ping belongs to the page that was viewed before it.
query_file: ../snowplow.sql
steps:
  - send: ../snowplow.jsonl
  - advance: end
  - expect:
      - {domain_userid: ada, pages: 2, products: [boots]}
      - {domain_userid: bo, pages: 1, products: [tent]}

# Ada's boots were bought, and Cy added nothing, so neither is a result.
query_file: ../abandoned_carts.sql
steps:
  - send: ../carts.jsonl
  - advance: end
  - expect:
      - {user_id: bo, items: [tent, flask], value: 259}
      - {user_id: ada, items: [socks], value: 12}

# The laptop is Ada's until she logs out, and then Bo's. Her phone is still hers on the next day.
query_file: ../stitched_visits.sql
steps:
  - send: ../logins.jsonl
  - advance: end
  - expect:
      - {user_id: ada, devices: [phone, laptop], path: [/sale, /account, /cart, /account]}
      - {user_id: bo, devices: [laptop], path: [/p/flask, /account]}
      - {user_id: null, devices: [tablet], path: [/p/boots]}
      - {user_id: ada, devices: [phone], path: [/p/tent]}

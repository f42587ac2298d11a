# A play counts whether its data is JSON or base64. A rating does not.
query_file: ../cloudevents.sql
steps:
  - send: ../cloudevents.jsonl
  - advance: end
  - expect:
      - {viewer: ada, videos: [knots, tents], seconds: 115}
      - {viewer: bo, videos: [tents], seconds: 15}

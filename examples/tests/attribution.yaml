# Bo's only touch is over 90 days old. The family's device passes its touch to Cy, who logs in first.
settings:
  time: ts
query_file: ../attribution.sql
steps:
  - send: ../touches.jsonl
  - advance: end
  - expect:
      - {person: user:bo, cents: 1900, channel: Direct, campaign: null}
      - {cents: 8950, channel: Referral, campaign: null}
      - {person: user:ada, cents: 24000, channel: Email, campaign: march}
      - {person: user:di, cents: 1200, channel: Direct, campaign: null}
      - {person: user:cy, cents: 3490, channel: Organic Social, campaign: null}

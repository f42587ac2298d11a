# The crawler is left out. Ten seconds are not enough to be engaged, and midnight ends no session.
query_file: ../ga4_sessions.sql
steps:
  - send: ../landings.jsonl
  - advance: end
  - expect:
      - {anonymous_id: tablet, landing_page: /blog/winter-boots, channel: Organic Search, views: 1, seconds: 10, engaged: false}
      - {anonymous_id: laptop, landing_page: /, channel: Direct, views: 1, seconds: 45, engaged: true}
      - {anonymous_id: laptop, landing_page: null, channel: Direct, views: 0, seconds: 0, engaged: true}
      - {anonymous_id: desktop, landing_page: /, channel: Referral, views: 2, seconds: 4, engaged: true}
      - {anonymous_id: phone, landing_page: /sale, channel: Paid Search, views: 2, seconds: 900, engaged: true}

query_file: ../visits.sql
steps:
  - send:
      - {user_id: ada, ts: 2026-03-01T10:00:00Z, type: view, url: "/sale?utm_source=newsletter"}
      - {user_id: ada, ts: 2026-03-01T10:09:15Z, type: purchase, url: /checkout, price: 89.50}

  # The visit is open until 30 minutes have passed.
  - advance: 29m
  - expect: []
  - advance: 1m
  - expect:
      - user_id: ada
        events: 2
        seconds: 555
        entry: /sale
        exit: /checkout
        source: newsletter
        revenue: 89.5
        window: {start: 2026-03-01T10:00:00Z, end: 2026-03-01T10:39:15Z}

  # A click that belonged to it now comes too late.
  - send: {user_id: ada, ts: 2026-03-01T10:05:00Z, type: view, url: /cart}
  - expect_rejected: [late]

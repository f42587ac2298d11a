WITH events AS (
  SELECT person, person_user, anonymous_id, type, cents,
         CASE WHEN traffic_source(url, referrer).channel <> 'Direct' THEN traffic_source(url, referrer) END AS origin
  FROM STITCH(clicks, device => anonymous_id, user => user_id, remember => '90d', reset_when => type = 'logout')
),
touches AS (
  SELECT person, type, cents,
         last(origin) OVER until_login                                 AS touch,
         max(_time) FILTER (WHERE origin IS NOT NULL) OVER until_login AS touched
  FROM events
  WHERE origin IS NOT NULL OR type IN ('login', 'purchase')
  WINDOW until_login AS (PARTITION BY coalesce(anonymous_id, person), SESSION('90d', end_when => person_user IS NOT NULL)
                         ORDER BY _time)
),
orders AS (
  SELECT person, cents,
         CASE WHEN max(touched) OVER last_90_days >= _time - INTERVAL '90' DAY
              THEN max_by(touch, touched) OVER last_90_days END AS credited
  FROM touches
  WINDOW last_90_days AS (PARTITION BY person ORDER BY _time RANGE INTERVAL '90' DAY PRECEDING)
  QUALIFY type = 'purchase'
)
SELECT person, cents, coalesce(credited.channel, 'Direct') AS channel, credited.campaign
FROM orders

WITH touches AS (
  SELECT person, type, cents, traffic_source(url, referrer) AS origin
  FROM STITCH(clicks, device => anonymous_id, user => user_id, reset_when => type = 'logout')
),
orders AS (
  SELECT person, cents, last(origin) FILTER (WHERE origin.channel <> 'Direct') OVER last_90_days AS credited
  FROM touches
  WHERE type = 'purchase' OR origin.channel <> 'Direct'
  WINDOW last_90_days AS (PARTITION BY person ORDER BY _time RANGE INTERVAL '90' DAY PRECEDING)
  QUALIFY type = 'purchase'
)
SELECT person, cents, coalesce(credited.channel, 'Direct') AS channel, credited.campaign
FROM orders

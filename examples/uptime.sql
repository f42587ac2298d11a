WITH covered AS (
  SELECT device, least(coalesce(lead(_time) OVER s - _time, 60), 60) AS seconds
  FROM pings
  WINDOW s AS (PARTITION BY device, SESSION(ts, '2m') ORDER BY _time)
)
SELECT device, round(100 * sum(seconds) / 300) AS percent_up
FROM covered
GROUP BY device, TUMBLE('5m')

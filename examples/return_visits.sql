SELECT user_id,
       row_number() OVER w                  AS visit,
       window_start - lag(last_seen) OVER w AS seconds_away
FROM (SELECT user_id, max(_time) AS last_seen FROM clicks GROUP BY user_id, SESSION(ts, '30m'))
WINDOW w AS (PARTITION BY user_id ORDER BY window_start)

WITH beats AS (
  SELECT viewer, video, state, lead(_time) OVER play - _time AS seconds
  FROM heartbeats
  WINDOW play AS (PARTITION BY viewer, video, SESSION(ts, '1m') ORDER BY _time)
)
SELECT viewer, video, sum(seconds) FILTER (WHERE state = 'playing') AS watched
FROM beats
GROUP BY viewer, video, SESSION('1m')

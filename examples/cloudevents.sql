WITH plays AS (
  SELECT subject, time, coalesce(data, parse_json(from_base64(data_base64))) AS play
  FROM events
  WHERE type = 'com.example.video.played'
)
SELECT subject AS viewer, array_agg(play.video) AS videos, sum(play.seconds) AS seconds
FROM plays
GROUP BY subject, SESSION(time, '30m')

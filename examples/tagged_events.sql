SELECT user_id,
       url_path(url)              AS page,
       session_id()               AS visit,
       row_number() OVER s        AS step,
       lead(_time) OVER s - _time AS seconds_on_page
FROM clicks
WINDOW s AS (PARTITION BY user_id, SESSION(ts, '30m') ORDER BY _time)

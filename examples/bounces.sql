SELECT user_id,
       first(url_path(url)) AS entry,
       last(url_path(url))  AS exit,
       count(*)             AS pages,
       count(*) = 1         AS bounced
FROM clicks
GROUP BY user_id, SESSION(ts, '30m')

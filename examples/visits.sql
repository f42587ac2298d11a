SELECT user_id,
       count(*)                                    AS events,
       max(_time) - min(_time)                     AS seconds,
       first(url_path(url))                        AS entry,
       last(url_path(url))                         AS exit,
       first(url_param(url, 'utm_source'))         AS source,
       sum(price) FILTER (WHERE type = 'purchase') AS revenue
FROM clicks
GROUP BY user_id, SESSION(ts, '30m')

SELECT anonymous_id,
       first(url_path(url)) FILTER (WHERE type = 'view')        AS landing_page,
       first(traffic_source(url, referrer).channel)             AS channel,
       count(*) FILTER (WHERE type = 'view')                    AS views,
       max(_time) - min(_time)                                  AS seconds,
       seconds > 10 OR views >= 2 OR bool_or(type = 'purchase') AS engaged
FROM clicks
WHERE user_agent(agent).bot IS NOT TRUE
GROUP BY anonymous_id, SESSION(ts, '30m')

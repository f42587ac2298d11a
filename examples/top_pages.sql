SELECT url_path(url) AS page, count(*) AS views
FROM clicks
WHERE type = 'view'
GROUP BY page, TUMBLE(ts, '1h')
QUALIFY row_number() OVER (PARTITION BY window ORDER BY views DESC, page) <= 2

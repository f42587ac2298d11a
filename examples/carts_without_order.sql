SELECT person, sku, ts AS added
FROM STITCH(clicks, device => anonymous_id, user => user_id, reset_when => type = 'logout')
WHERE type IN ('add_to_cart', 'purchase')
WINDOW next_30_minutes AS (PARTITION BY person, SESSION(ts, '1h') ORDER BY _time
                           RANGE BETWEEN CURRENT ROW AND INTERVAL '30' MINUTE FOLLOWING)
QUALIFY type = 'add_to_cart' AND NOT bool_or(type = 'purchase') OVER next_30_minutes

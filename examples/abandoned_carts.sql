SELECT user_id,
       array_agg(item) FILTER (WHERE type = 'add_to_cart') AS items,
       sum(price) FILTER (WHERE type = 'add_to_cart')      AS value
FROM carts
GROUP BY user_id, SESSION(ts, '1h', end_when => type = 'purchase')
HAVING bool_or(type = 'add_to_cart') AND close_reason() = 'gap'

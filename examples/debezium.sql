WITH changes AS (
  SELECT op, coalesce(after, before) AS cart, source.ts_ms
  FROM carts
  WHERE op <> 'r' -- not the snapshot
)
SELECT cart.customer, array_agg(op) AS changes, last(cart.status) AS status, last(cart.cents) AS cents
FROM changes
GROUP BY cart.customer, SESSION(ts_ms, '30m')

WITH changes AS (
  SELECT payload.op, coalesce(payload.after, payload.before) AS cart, payload.source.ts_ms
  FROM carts
  WHERE payload.op <> 'r' -- not the snapshot
)
SELECT cart.customer, array_agg(op) AS changes, last(cart.status) AS status, last(cart.cents) AS cents
FROM changes
GROUP BY cart.customer, SESSION(ts_ms, '30m')

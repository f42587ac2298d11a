WITH attempts AS (
  SELECT p.category,
         funnel(type = 'view', type = 'add_to_cart', type = 'checkout', type = 'purchase', within => '1h').level AS steps
  FROM STITCH(clicks, device => anonymous_id, user => user_id, reset_when => type = 'logout') AS c
  JOIN 'products.csv' AS p ON p.sku = c.sku
  GROUP BY person, p.category, SESSION(ts, '30m')
)
SELECT category,
       count(*) FILTER (WHERE steps >= 1) AS viewed,
       count(*) FILTER (WHERE steps >= 2) AS carted,
       count(*) FILTER (WHERE steps >= 3) AS checked_out,
       count(*) FILTER (WHERE steps >= 4) AS bought
FROM attempts
GROUP BY category, TUMBLE('1d')

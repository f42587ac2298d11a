SELECT writeKey AS source, e.anonymousId AS visitor, last(e.userId) AS user,
       count(*) AS events, first(e.properties.path) AS entry, sum(e.properties.revenue) AS revenue
FROM segment, UNNEST(batch) AS e
GROUP BY writeKey, e.anonymousId, SESSION(e.timestamp, '30m')

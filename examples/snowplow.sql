SELECT domain_userid,
       count(DISTINCT parse_json(contexts).data[schema LIKE '%/web_page/%'].data.id) AS pages,
       array_agg(parse_json(contexts).data[schema LIKE 'iglu:com.example/product/%'].data.sku) AS products
FROM enriched
GROUP BY domain_userid, SESSION(derived_tstamp, '30m')

SELECT person,
       last(person_user)                          AS user_id,
       array_agg(DISTINCT anonymous_id)           AS devices,
       collapse_repeats(array_agg(url_path(url))) AS path
FROM STITCH(clicks, device => anonymous_id, user => user_id, reset_when => type = 'logout')
GROUP BY person, SESSION(ts, '30m')

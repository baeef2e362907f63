SELECT service,
    min((SELECT min(start_time) FROM _window WHERE segment_id = g.id)),
    max((SELECT max(end_time) FROM _window WHERE segment_id = g.id)),
    total(row_count) FILTER (WHERE state IN ('open', 'closed')),
    total((SELECT length(head) + length(body) FROM _block WHERE segment_id = g.id)),
    total(row_count) FILTER (WHERE state = 'summary'),
    count(DISTINCT hour_end) FILTER (WHERE state IN ('open', 'closed')),
    count(*) FILTER (WHERE state = 'summary')
FROM _segment AS g GROUP BY service ORDER BY service;

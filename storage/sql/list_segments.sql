SELECT id, hour_end, state, service FROM _segment
WHERE hour_end > :from_time AND hour_end < :to_time + 3600 AND state != 'summary' AND service = coalesce(:service, service)
ORDER BY +id;

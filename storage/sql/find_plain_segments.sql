SELECT id, hour_end, state, service FROM _segment
WHERE state IN ('open', 'closed') AND (hour_end <= :until OR (:takes_closed AND state = 'closed'))
ORDER BY hour_end, id;

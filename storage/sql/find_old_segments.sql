SELECT id, hour_end, state, service FROM _segment WHERE hour_end <= :until ORDER BY hour_end, id;

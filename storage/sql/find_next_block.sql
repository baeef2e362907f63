SELECT id, hour_end, state, service FROM _segment WHERE id > :after AND state = 'sealed' ORDER BY id LIMIT 1;

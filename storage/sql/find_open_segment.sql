SELECT id FROM _segment WHERE service = :service AND hour_end = :hour_end AND state = 'open';

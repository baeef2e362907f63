SELECT id, hour_end, state, service FROM _segment WHERE id = :id;

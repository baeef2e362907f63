SELECT sum(g.window_count - u.first_window) FROM _unsent AS u CROSS JOIN _segment AS g ON g.id = u.segment_id
WHERE u.destination_id = (SELECT id FROM _destination WHERE name = :name);

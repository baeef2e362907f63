SELECT g.id, g.hour_end, g.state, g.service, u.id, u.first_window, u.first_sample, g.window_count
FROM _unsent AS u CROSS JOIN _segment AS g ON g.id = u.segment_id
WHERE u.destination_id = (SELECT id FROM _destination WHERE name = :name)
ORDER BY u.hour_end DESC, u.id LIMIT 1;

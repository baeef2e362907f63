SELECT d.name, g.window_count - u.first_window
FROM _unsent AS u JOIN _destination AS d ON d.id = u.destination_id JOIN _segment AS g ON g.id = u.segment_id
WHERE u.segment_id = :segment_id AND d.is_configured;

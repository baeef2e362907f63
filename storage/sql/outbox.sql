-- The long statements of storage/outbox.c. Each "name:" line starts one, which C code knows as sql_NAME.

-- name: queue_history
-- Gives a new destination a cursor at the start of every segment that has windows.
INSERT INTO _unsent (destination_id, segment_id, hour_end, first_window, end_window)
SELECT d.id, g.id, g.hour_end, 0, g.window_count
FROM _destination AS d, _segment AS g WHERE d.name = :name AND g.window_count > 0;

-- name: queue_windows
-- Gives each destination a cursor at the present end of a segment, so it must run before the new windows are counted.
-- A cursor that exists already will reach them by itself.
INSERT INTO _unsent (destination_id, segment_id, hour_end, first_window, end_window)
SELECT d.id, g.id, g.hour_end, g.window_count, g.window_count + :count FROM _destination AS d, _segment AS g
WHERE g.id = :segment_id AND NOT EXISTS (SELECT 1 FROM _unsent WHERE segment_id = g.id AND destination_id = d.id);

-- name: extend_cursor
-- Lets a cursor that has reached its end go on to the present end of its segment.
UPDATE _unsent SET end_window = (SELECT window_count FROM _segment WHERE id = segment_id)
WHERE id = :id AND end_window BETWEEN 1 AND first_window;

-- name: find_unsent
-- Finds a destination's next cursor, in the latest hour that has one.
SELECT g.id, g.hour_end, g.state, g.service, u.id, u.first_window, u.first_sample, g.window_count, u.end_window
FROM _unsent AS u CROSS JOIN _segment AS g ON g.id = u.segment_id
WHERE u.destination_id = (SELECT id FROM _destination WHERE name = :name)
ORDER BY u.hour_end DESC, u.id LIMIT 1;

-- name: find_unsent_of_segment
-- Counts the windows of a segment from each configured destination's cursor onwards.
SELECT d.name, g.window_count - u.first_window, u.first_sample
FROM _unsent AS u JOIN _destination AS d ON d.id = u.destination_id JOIN _segment AS g ON g.id = u.segment_id
WHERE u.segment_id = :segment_id AND d.is_configured;

-- Before the new windows are counted. A cursor that is there already will come to them.
INSERT INTO _unsent (destination_id, segment_id, hour_end, first_window)
SELECT d.id, g.id, g.hour_end, g.window_count FROM _destination AS d, _segment AS g
WHERE g.id = :segment_id AND NOT EXISTS (SELECT 1 FROM _unsent WHERE segment_id = g.id AND destination_id = d.id);

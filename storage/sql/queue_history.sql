INSERT INTO _unsent (destination_id, segment_id, hour_end, first_window)
SELECT d.id, g.id, g.hour_end, 0 FROM _destination AS d, _segment AS g WHERE d.name = :name AND g.window_count > 0;

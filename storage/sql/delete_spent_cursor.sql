DELETE FROM _unsent WHERE id = :id AND first_window >= (SELECT window_count FROM _segment WHERE id = segment_id);

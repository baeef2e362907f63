DELETE FROM _window WHERE segment_id = :segment_id;

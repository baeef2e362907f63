DELETE FROM _packed_samples WHERE window_id IN (SELECT id FROM _window WHERE segment_id = :segment_id);

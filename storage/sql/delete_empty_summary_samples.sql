DELETE FROM _sample
WHERE window_id IN (SELECT id FROM _window WHERE segment_id = :segment_id) AND samples = 0 AND value = 0;

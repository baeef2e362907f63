SELECT id FROM _window WHERE segment_id = :segment_id AND series_id = :series_id AND period_ns IS nullif(:period_ns, 0);

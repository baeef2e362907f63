SELECT id, series_id, start_time, end_time, observed_start_offset, observed_end_offset, idle, period_ns, samples, value
FROM _window WHERE segment_id = :segment_id ORDER BY id LIMIT :limit OFFSET :first;

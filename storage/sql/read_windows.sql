SELECT id, segment_id, series_id, start_time, end_time, observed_start_offset, observed_end_offset, idle, period_ns
FROM _window
WHERE end_time > :from_time AND end_time <= :to_time AND +series_id IN (SELECT value FROM json_each(:series_ids))
ORDER BY segment_id, id;

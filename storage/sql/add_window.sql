INSERT INTO _window (
    segment_id, series_id, start_time, end_time, observed_start_offset, observed_end_offset, idle, period_ns, samples, value
) VALUES (
    :segment_id, :series_id, :start_time, :end_time, :observed_start_offset, :observed_end_offset, :idle,
    nullif(:period_ns, 0), :samples, :value
);

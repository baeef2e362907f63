UPDATE _window SET samples = samples + :samples, value = value + :value, covered_ms = coalesce(covered_ms, 0) + :covered_ms
WHERE id = :window_id;

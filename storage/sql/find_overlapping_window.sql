SELECT 1 FROM _window
WHERE end_time > :start_time AND start_time < :end_time AND series_id = :series_id AND covered_ms IS NULL LIMIT 1;

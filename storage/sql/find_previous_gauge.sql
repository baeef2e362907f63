SELECT end_time FROM _window
WHERE end_time > :start_time AND end_time < :end_time AND series_id = :series_id AND covered_ms IS NULL
ORDER BY end_time DESC LIMIT 1;

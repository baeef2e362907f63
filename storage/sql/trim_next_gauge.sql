-- A snapshot now stands between a later one and its predecessor. The hour only bounds the search.
UPDATE _window SET start_time = :end_time
WHERE end_time > :end_time AND end_time <= :end_time + 3600 AND start_time < :end_time AND series_id = :series_id AND covered_ms IS NULL;

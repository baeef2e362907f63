UPDATE _segment SET retry_ms = :claimed_ms
WHERE id = (SELECT id FROM _segment WHERE retry_ms <= :now_ms ORDER BY retry_ms, hour_end DESC LIMIT 1)
RETURNING id, service, unnamed_since_ms, (
    SELECT r.instance FROM _window AS w JOIN _series AS r ON r.id = w.series_id
    WHERE w.end_time > hour_end - 3600 AND w.end_time <= hour_end AND w.segment_id = _segment.id LIMIT 1
);

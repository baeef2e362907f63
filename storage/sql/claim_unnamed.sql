UPDATE _segment SET retry_ms = :claimed_ms
WHERE id = (SELECT id FROM _segment WHERE retry_ms <= :now_ms ORDER BY retry_ms, hour_end DESC LIMIT 1)
RETURNING id, hour_end, state, service, unnamed_since_ms,
    (SELECT r.instance FROM _series AS r WHERE r.service = _segment.service ORDER BY r.id DESC LIMIT 1);

DELETE FROM _gap
WHERE end_time <= :until
    AND NOT EXISTS (SELECT 1 FROM _segment AS g WHERE g.hour_end < _gap.end_time + 3600 AND g.service = _gap.service);

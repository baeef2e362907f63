DELETE FROM _content
WHERE rowid = abs(:id)
    AND NOT EXISTS (SELECT 1 FROM _segment AS g WHERE g.hour_end < _content.end_time + 3600 AND g.service = _content.service);

-- Watermarks whose samples are gone. Those of content have negative ids, and no offset.
SELECT rowid AS id, path, offset, start_ns, start_ticks,
    EXISTS (SELECT 1 FROM _target WHERE source = c.source AND service = c.service) AND NOT EXISTS (
        SELECT 1 FROM _chunk WHERE service = c.service AND end_ns > :until * 1e9 AND source = c.source
    )
FROM _chunk AS c
WHERE rowid > :after AND end_time <= :until
    AND NOT EXISTS (SELECT 1 FROM _segment AS g WHERE g.hour_end < c.end_time + 3600 AND g.service = c.service)
UNION ALL
SELECT -rowid, path, -1, modified_ms, 0, 0 FROM _content AS c
WHERE -rowid > :after AND end_time <= :until
    AND NOT EXISTS (SELECT 1 FROM _segment AS g WHERE g.hour_end < c.end_time + 3600 AND g.service = c.service)
ORDER BY id LIMIT :limit;

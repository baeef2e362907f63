-- A gauge's mean is over the time that its series covers. One that a sample label has split off is absent from some
-- snapshots, so it takes the time of the series that lacks that label.
UPDATE _window SET mean_over_ms = max(1, (
    SELECT max(other.covered_ms)
    FROM _series AS r
    CROSS JOIN _window AS other ON other.segment_id = :segment_id
    CROSS JOIN _series AS base ON base.id = other.series_id
    WHERE r.id = _window.series_id AND base.instance = r.instance AND base.event = r.event AND base.kind = 'gauge'
        AND NOT EXISTS (SELECT key, value FROM json_each(base.labels) EXCEPT SELECT key, value FROM json_each(r.labels))
))
WHERE segment_id = :segment_id AND (SELECT kind FROM _series WHERE id = series_id) = 'gauge';

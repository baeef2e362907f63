-- The long statements of maintenance.c, sealing.c and replacement.c. Each "name:" line starts one, which C code
-- knows as sql_NAME.

-- name: prune_admitted_values
-- The thread names and label values of an hour that is over matter only while that hour has a plain segment.
DELETE FROM _admitted_value
WHERE hour_end <= :now AND NOT EXISTS (
    SELECT 1 FROM _segment AS g
    WHERE g.hour_end = _admitted_value.hour_end AND g.service = _admitted_value.service
        AND g.state IN ('open', 'closed')
);

-- name: prune_gaps
-- A gap stays for as long as its service has a segment of the same hour or an earlier one. The service ''
-- stands for all.
DELETE FROM _gap
WHERE end_time <= :until AND NOT EXISTS (
    SELECT 1 FROM _segment AS g WHERE g.hour_end < _gap.end_time + 3600 AND _gap.service IN (g.service, '')
);

-- name: set_summary_means
-- A gauge's mean is over the time that its series covers. A series that a sample label has split off is absent from
-- some snapshots, so it takes the time of the series that lacks that label.
UPDATE _window SET mean_over_ms = max(1, (
    SELECT max(other.covered_ms)
    FROM _series AS r
    CROSS JOIN _window AS other ON other.segment_id = :segment_id
    CROSS JOIN _series AS base ON base.id = other.series_id
    WHERE r.id = _window.series_id AND base.instance = r.instance AND base.event = r.event AND base.kind = 'gauge'
        AND NOT EXISTS (SELECT key, value FROM json_each(base.labels) EXCEPT SELECT key, value FROM json_each(r.labels))
))
WHERE segment_id = :segment_id AND (SELECT kind FROM _series WHERE id = series_id) = 'gauge';

-- name: count_summary_rows
-- Estimates the size of a summary. Most strings are function names, each of which also has a frame and a node.
UPDATE _segment SET row_count = 3 * (SELECT count(*) FROM _string WHERE segment_id = :segment_id)
    + (SELECT count(*) FROM _window AS w CROSS JOIN _sample AS s ON s.window_id = w.id WHERE w.segment_id = :segment_id)
WHERE id = :segment_id;

-- name: describe_file
-- Gives the size of the database, the start of its oldest window, and the last id that a forwarding cursor has got.
SELECT page_count * page_size, (SELECT start_time FROM _window ORDER BY end_time LIMIT 1),
    (SELECT seq FROM sqlite_sequence WHERE name = '_unsent')
FROM pragma_page_count, pragma_page_size;

-- The long statements of maintenance and of storage/replacement.c. Each "name:" line starts one, which C code
-- knows as sql_NAME.

-- name: prune_admitted_values
-- The thread names and label values of an hour that is over matter only while that hour has a plain segment.
DELETE FROM _admitted_value
WHERE hour_end <= :now AND NOT EXISTS (
    SELECT 1 FROM _segment AS g
    WHERE g.hour_end = _admitted_value.hour_end AND g.service = _admitted_value.service
        AND g.state IN ('open', 'closed')
);

-- name: forget_admitted_values
-- Does the same for one service, whose data has been deleted, and also for the current hour.
DELETE FROM _admitted_value
WHERE service = :service AND NOT EXISTS (
    SELECT 1 FROM _segment AS g
    WHERE g.hour_end = _admitted_value.hour_end AND g.service = :service AND g.state IN ('open', 'closed')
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

-- name: find_segments_for_space
-- Lists the segments up to :until that are in :state, or in any if that is NULL, and all that are in :any_time_state.
-- The largest service comes first.
WITH size AS MATERIALIZED (SELECT service, sum(bytes) AS service_bytes FROM _segment GROUP BY service)
SELECT id, hour_end, state, service FROM _segment JOIN size USING (service)
WHERE (hour_end <= :until AND (:state IS NULL OR state = :state)) OR state = :any_time_state
ORDER BY service_bytes DESC, hour_end, id;

-- name: find_segments_to_merge
-- Lists what a closed segment may be sealed together with: the hour's latest block, and its other closed segments.
-- Forwarding counts the windows of each segment, so one that has a cursor must stay as it is.
SELECT id, hour_end, state, service FROM _segment AS g
WHERE hour_end = :hour_end AND service = :service AND NOT EXISTS (SELECT 1 FROM _unsent WHERE segment_id = g.id)
    AND CASE state WHEN 'closed' THEN id >= :id WHEN 'sealed' THEN weight < :max_weight AND id = (
        SELECT max(id) FROM _segment WHERE hour_end = :hour_end AND service = :service AND state = 'sealed'
    ) END
ORDER BY state = 'closed', id;

-- name: find_segments_to_thin
-- Lists the latest thinned segment of an hour's day, if it has room, and then the hour's blocks.
SELECT id, hour_end, state, service FROM _segment
WHERE (hour_end = :hour_end AND service = :service AND state = 'sealed') OR (weight < :max_weight AND id = (
    SELECT max(id) FROM _segment
    WHERE hour_end > :day_end - 86400 AND hour_end <= :day_end AND service = :service AND state = 'thinned'
))
ORDER BY state = 'sealed', id;

-- name: describe_source
-- Gives a text that changes with the segment. A closed segment takes no new windows, but a late snapshot shortens the one
-- after it in place. A segment that is rewritten gets another id. The whole file may have been replaced, too.
SELECT printf('%s %d %s %d %d', service, hour_end, state, window_count, (
    SELECT sum(CAST(round(1000 * (end_time - start_time)) AS INTEGER) % 1000000007) FROM _window WHERE segment_id = :id
))
FROM _segment WHERE id = :id;

-- name: describe_file
-- Gives the size of the database, the start of its oldest window, and the last id that a forwarding cursor has got.
SELECT page_count * page_size, (SELECT start_time FROM _window ORDER BY end_time LIMIT 1),
    (SELECT seq FROM sqlite_sequence WHERE name = '_unsent')
FROM pragma_page_count, pragma_page_size;

-- The long or shared statements about segments. Each "name:" line starts one, which C code knows as sql_NAME.

-- name: add_window
INSERT INTO _window (
    segment_id, series_id, start_time, end_time, observed_start_offset, observed_end_offset, idle, period_ns,
    samples, value
) VALUES (
    :segment_id, :series_id, :start_time, :end_time, :observed_start_offset, :observed_end_offset, :idle,
    nullif(:period_ns, 0), :samples, :value
);

-- name: add_packed_tree
-- The segment fuzzer also runs this statement and the next, to store the blobs that it has made up.
INSERT INTO _packed_tree (segment_id, data) VALUES (:id, :data);

-- name: add_packed_samples
INSERT INTO _packed_samples (window_id, data) VALUES (:id, :data);

-- name: claim_unsymbolized
-- Picks the segment whose symbolization is most overdue, and postpones its next try to :claimed_ms. The last column is
-- the instance of the service's newest series.
UPDATE _segment SET retry_ms = :claimed_ms
WHERE id = (SELECT id FROM _segment WHERE retry_ms <= :now_ms ORDER BY retry_ms, hour_end DESC LIMIT 1)
RETURNING id, hour_end, state, service, unnamed_since_ms,
    (SELECT r.instance FROM _series AS r WHERE r.service = _segment.service ORDER BY r.id DESC LIMIT 1);

-- name: read_usage
-- Gives for each service: its span of time, its plain rows, the bytes of its blocks, its summary rows, and the numbers
-- of its plain and sealed hours.
SELECT service,
    min((SELECT min(start_time) FROM _window WHERE segment_id = g.id)),
    max((SELECT max(end_time) FROM _window WHERE segment_id = g.id)),
    total(row_count) FILTER (WHERE state IN ('open', 'closed')),
    total((SELECT length(head) + length(body) FROM _block WHERE segment_id = g.id)),
    total(row_count) FILTER (WHERE state = 'summary'),
    count(DISTINCT hour_end) FILTER (WHERE state IN ('open', 'closed')),
    count(*) FILTER (WHERE state = 'summary')
FROM _segment AS g GROUP BY service ORDER BY service;

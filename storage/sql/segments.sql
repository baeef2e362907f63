-- The long or shared statements about segments. Each "name:" line starts one, which C code knows as sql_NAME.

-- name: add_window
INSERT INTO _window (
    segment_id, series_id, start_time, end_time, observed_start_offset, observed_end_offset, idle, period_ns,
    samples, value
) VALUES (
    :segment_id, :series_id, :start_time, :end_time, :observed_start_offset, :observed_end_offset, :idle,
    nullif(:period_ns, 0), :samples, :value
);

-- name: add_summary_window
INSERT INTO _window (
    segment_id, series_id, start_time, end_time, observed_start_offset, observed_end_offset, idle, period_ns,
    samples, value, covered_ms, mean_over_ms
) VALUES (
    :segment_id, :series_id, :start_time, :end_time, 0, 0, false, nullif(:period_ns, 0), :samples, :value, :covered_ms,
    iif(:is_gauge, max(:covered_ms, 1), NULL)
);

-- name: put_block_segment
-- Adds a segment if :id is 0, and otherwise changes it.
INSERT INTO _segment (id, service, hour_end, state, weight, window_count, bytes)
VALUES (nullif(:id, 0), :service, :hour_end, :state, :weight, :window_count, :bytes)
ON CONFLICT (id) DO UPDATE
SET hour_end = :hour_end, state = :state, weight = :weight, window_count = :window_count, bytes = :bytes
RETURNING id;

-- name: list_segments
-- A thinned segment reaches from its first hour to the end of that day. The "+" makes SQLite search the index of hours
-- and then sort, and not scan the whole table in order of id.
SELECT id, hour_end, state, service FROM _segment
WHERE hour_end > :from_time - 86400 AND hour_end < :to_time + 3600 AND service = coalesce(:service, service)
    AND state != 'summary' AND iif(state = 'thinned', (hour_end + 86399) / 86400 * 86400, hour_end) > :from_time
ORDER BY +id;

-- name: claim_unsymbolized
-- Picks the segment whose symbolization is most overdue, and postpones its next try to :claimed_ms. The last column is
-- the instance of the service's newest series.
UPDATE _segment SET retry_ms = :claimed_ms
WHERE id = (SELECT id FROM _segment WHERE retry_ms <= :now_ms ORDER BY retry_ms, hour_end DESC LIMIT 1)
RETURNING id, hour_end, state, service, unnamed_since_ms,
    (SELECT r.instance FROM _series AS r WHERE r.service = _segment.service ORDER BY r.id DESC LIMIT 1);

-- name: read_usage
-- This follows a WITH clause that defines `sized`, which is _segment with each one's `size` in bytes.
-- It gives for each service and tier: the bytes of its blocks and of its rows, its number of hours, its span of time,
-- and how many seconds of those hours its data spans.
-- With :without_imports it leaves out the hours that an import has added to. An import's watermark has the absolute
-- path of its file, and no target. Scrapes leave no watermarks, and those of pushes have no path.
import (service, first_hour_end, last_hour_end) AS MATERIALIZED (
    SELECT service, (CAST(end_time * 1000 AS INTEGER) + 3599999) / 3600000 * 3600,
        (CAST(end_time * 1000 AS INTEGER) + 3599999) / 3600000 * 3600
    FROM _content WHERE :without_imports AND path GLOB '/*'
    UNION
    SELECT service, (CAST(end_time * 1000 AS INTEGER) - (end_ns - start_ns) / 1000000 + 3599999) / 3600000 * 3600,
        (CAST(end_time * 1000 AS INTEGER) + 3599999) / 3600000 * 3600
    FROM _chunk WHERE :without_imports AND path GLOB '/*' AND source IS NULL
), part AS MATERIALIZED (
    SELECT id, service, size, CASE WHEN state IN ('open', 'closed') THEN 0 WHEN state = 'thinned' THEN 2 ELSE 1 END AS tier,
        (SELECT total(length(head) + length(body)) FROM _block WHERE segment_id = g.id) AS block_bytes
    FROM sized AS g
    WHERE NOT EXISTS (
        SELECT 1 FROM import AS i WHERE i.service = g.service AND g.hour_end BETWEEN first_hour_end AND last_hour_end
    )
), hour AS (
    SELECT service, tier, min(start_time) AS start_time, max(end_time) AS end_time
    FROM part CROSS JOIN _window AS w ON w.segment_id = part.id
    GROUP BY service, tier, (CAST(round(end_time * 1000) AS INTEGER) + 3599999) / 3600000
)
SELECT service, tier, block_bytes, row_bytes, hours, start_time, end_time, seconds
FROM (
    SELECT service, tier, total(block_bytes) AS block_bytes, total(max(size - block_bytes, 0)) AS row_bytes
    FROM part GROUP BY service, tier
) LEFT JOIN (
    SELECT service, tier, count(*) AS hours, min(start_time) AS start_time, max(end_time) AS end_time,
        total(min(end_time - start_time, 3600)) AS seconds
    FROM hour GROUP BY service, tier
) USING (service, tier)
ORDER BY service;

-- The long statements of storage/watermarks.c. Each "name:" line starts one, which C code knows as sql_NAME.
-- The first four select the same columns, which read_chunk_watermark() reads.

-- name: find_chunk
SELECT start_ns, start_ticks, end_ns, bytes, hash, finished, from_jdk, carry, source, path, offset, end_time
FROM _chunk
WHERE service = :service AND start_ns = :start_ns AND start_ticks = :start_ticks;

-- name: find_unfinished_chunks
SELECT start_ns, start_ticks, end_ns, bytes, hash, finished, from_jdk, carry, source, path, offset, end_time
FROM _chunk
WHERE service = :service AND source = :source AND NOT finished;

-- name: find_previous_chunk
-- Finds the earlier chunk of the same JVM that ends last. :producer is 1 for the JDK, 0 for a profiler, or 2 for either.
-- If both chunks state their JVM, that decides. Otherwise their clocks must agree: their starts are as far apart in
-- ticks as in nanoseconds, give or take 0.1 s and 0.1%, and they overlap by at most 0.1 s.
-- A chunk that ends in the very nanosecond in which this one starts needs no such test, and may well fail it: the JDK
-- takes the rate of its ticks from the processor's nominal speed, and the system clock can be stepped.
-- The JDK counts ticks from the start of the JVM. Twice that time bounds the search, even if the rate is far off. If
-- the clock has been stepped, the start in milliseconds with which :jvm begins may lie further back.
SELECT start_ns, start_ticks, end_ns, bytes, hash, finished, from_jdk, carry, source, path, offset, end_time
FROM _chunk
WHERE service = :service AND +start_ns < :start_ns
    AND end_ns > min(
        :start_ns - 2 * :start_ticks * :ns_per_tick - 1e9, coalesce(CAST(:jvm AS INTEGER) * 1e6, :start_ns)
    )
    AND end_ns <= :start_ns + 1e8 AND :producer IN (from_jdk, 2)
    AND coalesce(
        iif(:jvm IS NULL, NULL, json_extract(carry, '$.jvm') = :jvm),
        (end_ns = :start_ns AND start_ticks < :start_ticks)
        OR abs((:start_ticks - start_ticks) * :ns_per_tick - (:start_ns - start_ns))
            <= 1e8 + (:start_ns - start_ns) / 1e3
    )
ORDER BY end_ns DESC LIMIT 1;

-- name: find_next_chunk
-- Finds the later chunk of the same JVM that starts first, by the tests of find_previous_chunk.
SELECT start_ns, start_ticks, end_ns, bytes, hash, finished, from_jdk, carry, source, path, offset, end_time
FROM _chunk
WHERE service = :service AND start_ns > max(:start_ns, :end_ns - 100000000)
    AND start_ticks > :start_ticks AND :producer IN (from_jdk, 2)
    AND coalesce(
        iif(:jvm IS NULL, NULL, json_extract(carry, '$.jvm') = :jvm),
        start_ns = :end_ns
        OR abs((start_ticks - :start_ticks) * :ns_per_tick - (start_ns - :start_ns))
            <= 1e8 + (start_ns - :start_ns) / 1e3
    )
ORDER BY start_ns LIMIT 1;

-- name: put_chunk
REPLACE INTO _chunk (
    service, start_ns, start_ticks, end_ns, bytes, hash, finished, from_jdk, carry, source, path, offset, end_time
) VALUES (
    :service, :start_ns, :start_ticks, :end_ns, :bytes, :hash, :finished, :from_jdk, :carry, :source, :path, :offset,
    :end_time
);

-- name: find_expired_watermarks
-- Lists the watermarks up to :until whose samples are gone, because their service has no segment that old. To give both
-- tables one order, a content watermark has its negated rowid as its id. The last column says whether the chunk's
-- target still exists and has stored no chunk after :until.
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

-- name: delete_chunk
-- This and delete_content check again that the samples are gone, as they run in a later task than the search.
DELETE FROM _chunk
WHERE rowid = abs(:id)
    AND NOT EXISTS (
        SELECT 1 FROM _segment AS g WHERE g.hour_end < _chunk.end_time + 3600 AND g.service = _chunk.service
    );

-- name: delete_content
DELETE FROM _content
WHERE rowid = abs(:id)
    AND NOT EXISTS (
        SELECT 1 FROM _segment AS g WHERE g.hour_end < _content.end_time + 3600 AND g.service = _content.service
    );

-- The long statements of storage/salvage.c. Each "name:" line starts one, which C code knows as sql_NAME.
--
-- Each statement named *_from_index makes rows for a damaged table from an index of it. It gives the table's rowid and
-- then all its columns, and reads nothing of the table itself.

-- name: series_from_index
SELECT id, id, service, instance, labels, event, kind, unit, has_counts
FROM _series INDEXED BY sqlite_autoindex__series_1;

-- name: segments_from_index
-- The counts are set when the segment has been copied.
SELECT id, id, service, hour_end,
    CASE
        WHEN EXISTS (SELECT 1 FROM _block WHERE segment_id = g.id) THEN 'sealed'
        WHEN (SELECT covered_ms FROM _window WHERE segment_id = g.id) IS NOT NULL THEN 'summary'
        ELSE 'closed'
    END,
    0, NULL, NULL
FROM _segment AS g INDEXED BY _segment_hour;

-- name: chunks_from_index
-- How much of the chunk was stored is lost, so its size is CHUNK_BYTES_LOST of storage/watermarks.h.
SELECT rowid, service, start_ns, start_ticks, start_ns, 1 << 62, 0, 1, 1, '{}', NULL, '', 0, unixepoch()
FROM _chunk INDEXED BY sqlite_autoindex__chunk_1;

-- name: contents_from_index
SELECT rowid, service, hash, kind, unixepoch(), '', 0 FROM _content INDEXED BY sqlite_autoindex__content_1;

-- name: destinations_from_index
SELECT id, id, name, 1 FROM _destination INDEXED BY sqlite_autoindex__destination_1;

-- name: shadow_series
-- A temporary table hides the table of the same name from the statements that read segments.
PRAGMA temp_store = MEMORY;
CREATE TEMP TABLE _series (id INTEGER PRIMARY KEY, service, instance, labels, event, kind, unit, has_counts);

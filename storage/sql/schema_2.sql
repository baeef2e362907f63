-- Format version 2. Like the first script, it must not be edited once it is released.
--
-- This script is quick, whatever the size of the file. The segments that format 1 stored as rows are converted
-- afterwards, one at a time (storage/upgrade.h). The view `samples` depends on whether any are left, so it is in
-- upgrade.sql.

-- The time that retention counts from, in Unix milliseconds. It has one row once a daemon or an import has run.
-- storage/trusted_clock.h explains it.
CREATE TABLE _clock (
    trusted_ms INTEGER NOT NULL
);

-- If a daemon has run on this file, its clock was last seen at its latest success, or else at the newest window.
INSERT INTO _clock (rowid, trusted_ms)
SELECT 1, CAST(1000 * seen AS INTEGER)
FROM (SELECT coalesce((SELECT max(last_success) FROM _target), (SELECT max(end_time) FROM _window)) AS seen), _policy
WHERE seen IS NOT NULL;

ALTER TABLE _policy ADD COLUMN thin INTEGER NOT NULL DEFAULT 1;

-- Windows are forwarded in bundles, and a bundle that is sent again must have the same windows although the segment has
-- grown. So a cursor goes only as far as this until all before it is sent. It is 0 in a cursor of format 1, whose windows
-- are sent one by one.
ALTER TABLE _unsent ADD COLUMN end_window INTEGER NOT NULL DEFAULT 0;

-- There is one more state than in format 1. A thinned segment is a row of _block, and has its own summary in plain
-- rows. It holds any hours of one UTC day, and its hour_end is that of the first.
ALTER TABLE _segment RENAME TO _segment_1;
CREATE TABLE _segment (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    service TEXT NOT NULL,
    hour_end INTEGER NOT NULL,
    state TEXT NOT NULL CHECK (state IN ('open', 'closed', 'sealed', 'summary', 'thinned')),
    weight INTEGER NOT NULL DEFAULT 0, -- About how much memory it takes to seal.
    window_count INTEGER NOT NULL DEFAULT 0, -- The windows that can be forwarded: 0 for a summary, or if thinned.
    -- NULL unless some frames may yet get a name: since when, and when to try next, in Unix milliseconds.
    unnamed_since_ms INTEGER,
    retry_ms INTEGER,
    bytes INTEGER NOT NULL DEFAULT 0 -- About how much of the file it takes.
);
INSERT INTO sqlite_sequence SELECT '_segment', seq FROM sqlite_sequence WHERE name = '_segment_1';
INSERT INTO _segment
SELECT id, service, hour_end, iif(state = 'open', 'closed', state), 20 * row_count, window_count, unnamed_since_ms,
    retry_ms, 20 * row_count
FROM _segment_1;
DROP TABLE _segment_1;
CREATE INDEX _unnamed_segment ON _segment (retry_ms) WHERE retry_ms IS NOT NULL;
CREATE INDEX _segment_hour ON _segment (hour_end, service);
CREATE INDEX _plain_segment ON _segment (hour_end) WHERE state IN ('open', 'closed');

-- The segments that are still as format 1 left them. This table is dropped with the last of them, as are _string,
-- _frame, _node, _sample, _packed_tree and _packed_samples.
CREATE TABLE _unconverted (
    segment_id INTEGER PRIMARY KEY
);
INSERT INTO _unconverted SELECT id FROM _segment;

-- The next three tables and _mapping hold the call tree of a plain segment, and the first also the strings of a summary.
-- A row's id is the segment's id times 2^32, plus the id that the item has in the tree. SQLite finds a row by one integer
-- three times as fast as by two, and a stack takes two such searches for each of its frames.
CREATE TABLE _tree_string (
    id INTEGER PRIMARY KEY,
    text TEXT NOT NULL,
    collapsed TEXT -- Its spelling in a collapsed stack, if that differs.
);

CREATE TABLE _tree_frame (
    id INTEGER PRIMARY KEY,
    name INTEGER NOT NULL, -- _tree_string
    file INTEGER NOT NULL, -- _tree_string
    address INTEGER NOT NULL,
    mapping INTEGER NOT NULL,
    line INTEGER NOT NULL,
    start_line INTEGER NOT NULL,
    flags INTEGER NOT NULL -- enum frame_flag
);

-- A run is a chain of nodes of a plain segment's call tree. They have consecutive ids, and each is the child of the one
-- before it.
CREATE TABLE _tree_run (
    id INTEGER PRIMARY KEY, -- The first node's.
    parent INTEGER NOT NULL, -- The first node's.
    checksum INTEGER NOT NULL,
    frames TEXT NOT NULL -- A JSON array with each node's frame.
);

-- The samples of a window, as JSON of the form {"THREAD ATTRIBUTES": {"COUNT VALUE": [NODE, ...], ...}, ...}. The thread
-- and the attributes are ids in _tree_string, or 0. In a summary, each NODE is the id in _tree_string of a leaf function instead.
-- A window with no samples has no row.
CREATE TABLE _window_samples (
    window_id INTEGER PRIMARY KEY,
    checksum INTEGER NOT NULL,
    samples TEXT NOT NULL
);

-- The span and trace ids that a segment has, in any tier. storage/id_index.c gives the form.
CREATE TABLE _id_index (
    id INTEGER PRIMARY KEY, -- As in _tree_string, that of the first string that the row covers.
    keys INTEGER NOT NULL,
    hashes BLOB NOT NULL
);

-- The hashes of the latest profiles that were pushed over OTLP, by which a request that is sent again is recognized.
CREATE TABLE _recent_push (
    id INTEGER PRIMARY KEY,
    hash INTEGER NOT NULL UNIQUE,
    received_ms INTEGER NOT NULL
);

DROP VIEW profiles;
CREATE VIEW profiles AS
SELECT w.start_time, w.end_time, datetime(w.end_time, 'unixepoch') AS at,
    r.service, r.instance, r.labels, r.event, r.kind,
    CASE WHEN r.has_counts THEN coalesce(1.0 * w.samples / w.mean_over_ms, w.samples) END AS samples,
    coalesce(1.0 * w.value / w.mean_over_ms, w.value) AS value, r.unit, w.period_ns,
    coalesce(1.0 * w.value / w.mean_over_ms, w.value)
        * CASE r.unit WHEN 'ns' THEN 1 WHEN 'samples' THEN w.period_ns END AS value_ns,
    w.covered_ms IS NOT NULL AS sealed
FROM _window AS w
CROSS JOIN _series AS r ON r.id = w.series_id
WHERE NOT w.idle AND r.kind != 'metric';

-- A metric is a series whose kind is 'metric', and whose event is its name. A summary's row counts the rows that it
-- has added up, and those in bytes are readings, of which the view gives the mean. core/metrics.h explains 'settings'.
CREATE VIEW metrics AS
SELECT w.start_time, w.end_time, datetime(w.end_time, 'unixepoch') AS at,
    r.service, r.instance, r.labels, r.event AS name,
    CASE WHEN r.unit = 'bytes' AND w.samples > 0 THEN w.value / w.samples ELSE w.value END AS value, r.unit
FROM _window AS w
CROSS JOIN _series AS r ON r.id = w.series_id
WHERE NOT w.idle AND r.kind = 'metric' AND r.unit != 'settings';

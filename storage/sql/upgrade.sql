-- The statements of storage/upgrade.c and storage/format_1.c. Each "name:" line starts one, which C code knows as
-- sql_NAME.

-- name: samples_view
CREATE VIEW samples AS
-- Names are subqueries, so that SQLite works out only those that a query uses. CROSS JOIN fixes the order: a window is
-- chosen by time and series before any of its samples is touched. Of the JSON functions, only json_each() may be used
-- in a view when trusted_schema is off. CAST reads the number that a text starts with.
SELECT start_time, end_time, datetime(end_time, 'unixepoch') AS at, service, instance, labels, event, kind,
    CASE WHEN has_counts THEN coalesce(1.0 * count / mean_over_ms, count) END AS samples,
    coalesce(1.0 * amount / mean_over_ms, amount) AS value, unit, period_ns,
    coalesce(1.0 * amount / mean_over_ms, amount)
        * CASE unit WHEN 'ns' THEN 1 WHEN 'samples' THEN period_ns END AS value_ns,
    sealed,
    (SELECT t.text FROM _tree_string AS t WHERE t.id = s.base + s.thread_id) AS thread,
    (
        SELECT coalesce(t.collapsed, t.text) FROM _tree_string AS t
        WHERE t.id = s.base + CASE WHEN s.sealed THEN s.node ELSE (
            SELECT f.name
            FROM (SELECT id, frames FROM _tree_run WHERE id <= s.base + s.node ORDER BY id DESC LIMIT 1) AS n
            CROSS JOIN json_each(n.frames) AS e
            CROSS JOIN _tree_frame AS f ON f.id = s.base + e.value
            WHERE e.key = s.base + s.node - n.id
        ) END
    ) AS frame,
    CASE WHEN sealed THEN (
        SELECT '[sealed];' || coalesce(t.collapsed, t.text) FROM _tree_string AS t
        WHERE t.id = s.base + s.node
    ) ELSE (
        -- Each step of the path is the last node that the stack has of one run. Its LIMIT keeps the path's order.
        WITH RECURSIVE path (last, run) AS (
            SELECT s.base + s.node, (SELECT max(id) FROM _tree_run WHERE id <= s.base + s.node)
            UNION ALL
            SELECT s.base + n.parent, (SELECT max(id) FROM _tree_run WHERE id <= s.base + n.parent)
            FROM path CROSS JOIN _tree_run AS n ON n.id = path.run
            WHERE n.parent > 0 AND s.base + n.parent < n.id
        )
        SELECT group_concat(coalesce(t.collapsed, t.text), ';')
        FROM (SELECT last, run FROM path ORDER BY run LIMIT -1) AS p
        CROSS JOIN _tree_run AS n ON n.id = p.run
        CROSS JOIN json_each(n.frames) AS e
        CROSS JOIN _tree_frame AS f ON f.id = s.base + e.value
        CROSS JOIN _tree_string AS t ON t.id = s.base + f.name
        WHERE e.key <= p.last - p.run
    ) END AS stack,
    coalesce((SELECT t.text FROM _tree_string AS t WHERE t.id = s.base + s.attributes_id), '{}')
        AS attributes
FROM (
    SELECT w.start_time, w.end_time, w.period_ns, w.mean_over_ms, w.covered_ms IS NOT NULL AS sealed,
        w.segment_id << 32 AS base, r.service, r.instance, r.labels, r.event, r.kind, r.unit, r.has_counts,
        CAST(who.key AS INTEGER) AS thread_id, CAST(substr(who.key, instr(who.key, ' ')) AS INTEGER) AS attributes_id,
        CAST(much.key AS NUMERIC) AS count, CAST(substr(much.key, instr(much.key, ' ')) AS NUMERIC) AS amount,
        nodes.value AS node
    FROM _window AS w
    CROSS JOIN _series AS r ON r.id = w.series_id
    CROSS JOIN _window_samples AS d ON d.window_id = w.id
    CROSS JOIN json_each(d.samples) AS who
    CROSS JOIN json_each(who.value) AS much
    CROSS JOIN json_each(much.value) AS nodes
    WHERE r.kind != 'metric'
) AS s

-- name: find_view_of_format_1
-- Gives the text that adds the rows of format 1 to the view above. It is made of that format's own view.
SELECT ' UNION ALL SELECT *, ''{}'' FROM (' || substr(sql, instr(sql, 'SELECT')) || ')'
FROM sqlite_schema WHERE name = 'samples';

-- name: drop_format_1
DROP VIEW samples;
DROP TABLE _string;
DROP TABLE _frame;
DROP TABLE _node;
DROP TABLE _sample;
DROP TABLE _packed_tree;
DROP TABLE _packed_samples;
DROP TABLE _unconverted;

-- name: read_summary_of_format_1
-- Gives the samples of a window, each with the string of its leaf function.
SELECT s.thread, f.name, s.samples, s.value
FROM _sample AS s
CROSS JOIN _node AS n ON n.segment_id = :segment_id AND n.id = s.node
CROSS JOIN _frame AS f ON f.segment_id = :segment_id AND f.id = n.frame
WHERE s.window_id = :window_id;

-- name: convert_strings
INSERT INTO _tree_string SELECT (segment_id << 32) + id, text, collapsed FROM _string WHERE segment_id = :id;

-- name: convert_frames
INSERT INTO _tree_frame SELECT (segment_id << 32) + id, name, file, address, mapping, line, start_line, flags
FROM _frame WHERE segment_id = :id;

-- name: set_converted_size
-- :bytes is the size of all rows but the strings, each of which takes about 20 bytes and its text.
UPDATE _segment SET bytes = :bytes
    + (SELECT 20 * count(*) + total(length(text)) FROM _string WHERE segment_id = :id)
    + (SELECT total(length(head) + length(body)) FROM _block WHERE segment_id = :id)
WHERE id = :id;

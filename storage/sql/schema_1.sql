-- Format version 1. The four views are the interface; the tables, whose names start with "_", are private.
-- Times are Unix seconds, to the millisecond.
--
-- SQLite stores each CREATE statement as it is written here, with the comments inside it, so do not edit them. A change
-- to the schema is a new script, which storage/migrations.c lists.

-- A series is one event of one instance, with one set of labels. All segments share this table.
CREATE TABLE _series (
    id INTEGER PRIMARY KEY,
    service TEXT NOT NULL,
    instance TEXT NOT NULL,
    labels TEXT NOT NULL,
    event TEXT NOT NULL,
    kind TEXT NOT NULL,
    unit TEXT NOT NULL,
    has_counts INTEGER NOT NULL,
    UNIQUE (service, instance, labels, event, kind, unit, has_counts)
);

-- A segment holds windows of one service that end in one hour, and owns their call tree. Ids in the tree are local to
-- the segment and count from 1; 0 means none. No id of a segment is used twice, so a cached tree cannot go stale.
-- An open segment is plain rows and still grows. A closed segment is plain rows and takes no more windows. A sealed
-- segment is one row of _block. Each service and hour with sealed segments also has a summary, in plain rows.
-- The columns unnamed_since_ms and retry_ms schedule the symbolization of frames that were stored without symbols.
CREATE TABLE _segment (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    service TEXT NOT NULL,
    hour_end INTEGER NOT NULL,
    state TEXT NOT NULL CHECK (state IN ('open', 'closed', 'sealed', 'summary')),
    row_count INTEGER NOT NULL DEFAULT 0,
    window_count INTEGER NOT NULL DEFAULT 0, -- 0 for a summary.
    -- NULL unless some frames may yet get a name: since when, and when to try next, in Unix milliseconds.
    unnamed_since_ms INTEGER,
    retry_ms INTEGER
);
CREATE INDEX _unnamed_segment ON _segment (retry_ms) WHERE retry_ms IS NOT NULL;
CREATE INDEX _segment_hour ON _segment (hour_end, service);
CREATE INDEX _plain_segment ON _segment (hour_end) WHERE state IN ('open', 'closed');

-- The contents of a sealed segment. docs/storage-format.md gives the format.
CREATE TABLE _block (
    segment_id INTEGER PRIMARY KEY,
    head BLOB NOT NULL,
    body BLOB NOT NULL
);

-- The settings of the daemon's latest run, for the commands.
CREATE TABLE _policy (
    retention_ms INTEGER NOT NULL,
    max_size_bytes INTEGER NOT NULL,
    seal_after_ms INTEGER NOT NULL,
    memory_limit_bytes INTEGER NOT NULL
);

-- The next four tables hold the call tree of a plain segment or a summary, as core/call_tree.h has it in memory.
CREATE TABLE _string (
    segment_id INTEGER NOT NULL,
    id INTEGER NOT NULL,
    text TEXT NOT NULL,
    collapsed TEXT, -- Its spelling in a collapsed stack, if that differs.
    PRIMARY KEY (segment_id, id)
) WITHOUT ROWID;

CREATE TABLE _mapping (
    segment_id INTEGER NOT NULL,
    id INTEGER NOT NULL,
    memory_start INTEGER NOT NULL,
    memory_limit INTEGER NOT NULL,
    file_offset INTEGER NOT NULL,
    process INTEGER NOT NULL,
    file INTEGER NOT NULL, -- _string
    build_id INTEGER NOT NULL, -- _string
    PRIMARY KEY (segment_id, id)
) WITHOUT ROWID;

CREATE TABLE _frame (
    segment_id INTEGER NOT NULL,
    id INTEGER NOT NULL,
    address INTEGER NOT NULL,
    name INTEGER NOT NULL, -- _string
    file INTEGER NOT NULL, -- _string
    mapping INTEGER NOT NULL,
    line INTEGER NOT NULL,
    start_line INTEGER NOT NULL,
    flags INTEGER NOT NULL, -- enum frame_flag
    PRIMARY KEY (segment_id, id)
) WITHOUT ROWID;

CREATE TABLE _node (
    segment_id INTEGER NOT NULL,
    id INTEGER NOT NULL,
    parent INTEGER NOT NULL,
    frame INTEGER NOT NULL,
    PRIMARY KEY (segment_id, id)
) WITHOUT ROWID;

-- A window is a span of time of one series, with the totals of its samples. Its end decides which hour it is in.
CREATE TABLE _window (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    segment_id INTEGER NOT NULL,
    series_id INTEGER NOT NULL,
    start_time REAL NOT NULL,
    end_time REAL NOT NULL,
    -- When the source was watching, in milliseconds from start_time and from end_time.
    observed_start_offset INTEGER NOT NULL,
    observed_end_offset INTEGER NOT NULL,
    idle INTEGER NOT NULL, -- It says only that its time was observed.
    period_ns INTEGER,
    samples INTEGER NOT NULL,
    value INTEGER NOT NULL,
    covered_ms INTEGER, -- Only in a summary: the length of the windows that it stands for.
    mean_over_ms INTEGER -- Only for a gauge there, whose numbers are multiplied by milliseconds: what to divide by.
);
CREATE INDEX _window_end_time ON _window (end_time);
CREATE INDEX _window_segment ON _window (segment_id);

-- A sample is the count and value of one stack and thread in one window. Its node is the leaf of that stack.
CREATE TABLE _sample (
    window_id INTEGER NOT NULL,
    thread INTEGER NOT NULL, -- _string
    node INTEGER NOT NULL,
    samples INTEGER NOT NULL,
    value INTEGER NOT NULL,
    PRIMARY KEY (window_id, thread, node)
) WITHOUT ROWID;

-- The next two tables repeat a plain segment's frames, nodes and samples as blobs, which are faster to read than rows.
-- A summary has no such copy. Format 2 ignores both tables, and the upgrade drops them.
CREATE TABLE _packed_tree (
    id INTEGER PRIMARY KEY,
    segment_id INTEGER NOT NULL,
    data BLOB NOT NULL
);
CREATE INDEX _packed_tree_segment ON _packed_tree (segment_id);

CREATE TABLE _packed_samples (
    window_id INTEGER PRIMARY KEY,
    data BLOB NOT NULL
);

-- The thread names (under the empty key) and sample label values that an instance has used up in an hour.
CREATE TABLE _admitted_value (
    hour_end INTEGER NOT NULL,
    service TEXT NOT NULL,
    instance TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (hour_end, service, instance, key, value)
) WITHOUT ROWID;

-- The watermark of a JFR chunk. Its times are those of the chunk's header.
CREATE TABLE _chunk (
    service TEXT NOT NULL,
    start_ns INTEGER NOT NULL,
    start_ticks INTEGER NOT NULL,
    end_ns INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    hash INTEGER NOT NULL,
    finished INTEGER NOT NULL,
    from_jdk INTEGER NOT NULL,
    carry TEXT NOT NULL, -- What the next chunk needs to know, as JSON.
    source TEXT, -- The target's; NULL if it was imported.
    path TEXT NOT NULL, -- Where it was last seen, and at what offset.
    offset INTEGER NOT NULL,
    end_time REAL NOT NULL, -- Of its latest window.
    UNIQUE (service, start_ns, start_ticks)
);
CREATE INDEX _chunk_end ON _chunk (service, end_ns);

-- The watermark of an imported profile: the hash of its content, and which kinds of its series were stored.
CREATE TABLE _content (
    service TEXT NOT NULL,
    hash TEXT NOT NULL,
    kind TEXT NOT NULL,
    end_time REAL NOT NULL,
    path TEXT NOT NULL,
    modified_ms INTEGER NOT NULL,
    UNIQUE (service, hash, kind)
);

-- The servers that have ever been forwarded to.
CREATE TABLE _destination (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    is_configured INTEGER NOT NULL
);

-- A destination's cursor in a segment. The row exists while the segment has windows that were not sent there.
CREATE TABLE _unsent (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    destination_id INTEGER NOT NULL,
    segment_id INTEGER NOT NULL,
    hour_end INTEGER NOT NULL,
    first_window INTEGER NOT NULL, -- Its place in the segment, from 0.
    first_sample INTEGER NOT NULL DEFAULT 0,
    UNIQUE (segment_id, destination_id)
);
CREATE INDEX _unsent_order ON _unsent (destination_id, hour_end DESC);

-- A gap is a known loss of data. core/gap.h explains the columns.
CREATE TABLE _gap (
    id INTEGER PRIMARY KEY,
    start_time REAL NOT NULL,
    end_time REAL NOT NULL,
    service TEXT NOT NULL,
    instance TEXT NOT NULL,
    event TEXT,
    reason TEXT NOT NULL,
    count INTEGER NOT NULL,
    detail TEXT NOT NULL,
    subject TEXT
);
CREATE INDEX _gap_end_time ON _gap (end_time);
CREATE UNIQUE INDEX _gap_subject ON _gap (service, reason, subject) WHERE subject IS NOT NULL;

-- The latest state of collection from each target.
CREATE TABLE _target (
    service TEXT NOT NULL,
    instance TEXT NOT NULL,
    source TEXT NOT NULL,
    state TEXT NOT NULL,
    last_success REAL,
    last_error TEXT,
    PRIMARY KEY (service, instance, source)
) WITHOUT ROWID;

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
WHERE NOT w.idle;

-- Names are subqueries, so that SQLite works out only those that a query uses. CROSS JOIN fixes the order: a window is
-- chosen by time and series before any of its samples is touched.
CREATE VIEW samples AS
SELECT w.start_time, w.end_time, datetime(w.end_time, 'unixepoch') AS at,
    r.service, r.instance, r.labels, r.event, r.kind,
    CASE WHEN r.has_counts THEN coalesce(1.0 * s.samples / w.mean_over_ms, s.samples) END AS samples,
    coalesce(1.0 * s.value / w.mean_over_ms, s.value) AS value, r.unit, w.period_ns,
    coalesce(1.0 * s.value / w.mean_over_ms, s.value)
        * CASE r.unit WHEN 'ns' THEN 1 WHEN 'samples' THEN w.period_ns END AS value_ns,
    w.covered_ms IS NOT NULL AS sealed,
    (SELECT t.text FROM _string AS t WHERE t.segment_id = w.segment_id AND t.id = s.thread) AS thread,
    (
        SELECT coalesce(t.collapsed, t.text)
        FROM _node AS n
        CROSS JOIN _frame AS f ON f.segment_id = w.segment_id AND f.id = n.frame
        CROSS JOIN _string AS t ON t.segment_id = w.segment_id AND t.id = f.name
        WHERE n.segment_id = w.segment_id AND n.id = s.node
    ) AS frame,
    (
        WITH RECURSIVE path (id, parent, frame) AS (
            SELECT n.id, n.parent, n.frame FROM _node AS n WHERE n.segment_id = w.segment_id AND n.id = s.node
            UNION ALL
            SELECT n.id, n.parent, n.frame FROM path
            CROSS JOIN _node AS n ON n.segment_id = w.segment_id AND n.id = path.parent
            WHERE n.id < path.id
        )
        SELECT group_concat(name, ';')
        FROM (
            SELECT coalesce(t.collapsed, t.text) AS name
            FROM path
            CROSS JOIN _frame AS f ON f.segment_id = w.segment_id AND f.id = path.frame
            CROSS JOIN _string AS t ON t.segment_id = w.segment_id AND t.id = f.name
            ORDER BY path.id
        )
    ) AS stack
FROM _window AS w
CROSS JOIN _series AS r ON r.id = w.series_id
CROSS JOIN _sample AS s ON s.window_id = w.id;

CREATE VIEW targets AS
SELECT service, instance, source, state, last_success, last_error FROM _target;

CREATE VIEW gaps AS
SELECT start_time, end_time, datetime(end_time, 'unixepoch') AS at, service, instance, event, reason, count, detail
FROM _gap;

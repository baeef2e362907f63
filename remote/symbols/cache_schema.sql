-- The cache of symbols: a file of its own, which may be deleted at any time. Times are Unix milliseconds.
PRAGMA auto_vacuum = FULL;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA wal_autocheckpoint = 64;
PRAGMA journal_size_limit = 262144;
PRAGMA cache_size = -512;

CREATE TABLE IF NOT EXISTS module_1 (
    key INTEGER PRIMARY KEY,
    build_id TEXT NOT NULL,
    used_ms INTEGER NOT NULL
);

CREATE TABLE IF NOT EXISTS symbol_1 (
    module INTEGER NOT NULL,
    offset INTEGER NOT NULL,
    quality INTEGER NOT NULL,
    wanted_since_ms INTEGER NOT NULL,
    endpoint_due_ms INTEGER NOT NULL,
    debuginfod_due_ms INTEGER NOT NULL,
    files_due_ms INTEGER NOT NULL,
    frames TEXT NOT NULL,
    PRIMARY KEY (module, offset)
) WITHOUT ROWID;

-- This runs whenever the cache is opened. The configuration may have gained servers or paths, so every address that
-- still lacks lines (quality 2) is due again.
UPDATE symbol_1 SET debuginfod_due_ms = 0, files_due_ms = 0 WHERE quality < 2 AND debuginfod_due_ms + files_due_ms > 0;

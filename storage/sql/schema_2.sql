-- Format version 2. Like the first script, it must not be edited once it is released.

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

-- A power cut may undo the last commits, but samples and their watermark go together, so JFR data is read again.
-- What cannot be had again is synced by store_sync_commits().
PRAGMA synchronous = NORMAL;
-- Debian's default overwrites every freed page, which multiplies what a deletion writes.
PRAGMA secure_delete = FAST;

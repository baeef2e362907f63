-- A resolver that is not in use has the time -1.
SELECT offset, wanted_since_ms, endpoint_due_ms, debuginfod_due_ms, files_due_ms, frames FROM symbol_1
WHERE module = :module AND quality < 2
    AND (quality = 0 AND endpoint_due_ms <= :endpoint_ms OR debuginfod_due_ms <= :debuginfod_ms OR files_due_ms <= :files_ms)
LIMIT :limit;

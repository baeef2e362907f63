-- Another thread may have learned more meanwhile.
INSERT INTO symbol_1 (module, offset, quality, wanted_since_ms, endpoint_due_ms, debuginfod_due_ms, files_due_ms, frames)
VALUES (:module, :offset, :quality, :wanted_since_ms, :endpoint_ms, :debuginfod_ms, :files_ms, :frames)
ON CONFLICT DO UPDATE SET quality = :quality, frames = :frames, endpoint_due_ms = max(endpoint_due_ms, :endpoint_ms),
    debuginfod_due_ms = max(debuginfod_due_ms, :debuginfod_ms), files_due_ms = max(files_due_ms, :files_ms)
WHERE :quality >= quality;

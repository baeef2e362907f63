SELECT offset, wanted_since_ms, endpoint_due_ms, debuginfod_due_ms, files_due_ms, frames FROM symbol_1
WHERE module = :module AND offset = :offset;

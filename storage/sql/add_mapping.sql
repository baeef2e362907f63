INSERT INTO _mapping (segment_id, id, memory_start, memory_limit, file_offset, process, file, build_id)
VALUES (?, ?, ?, ?, ?, ?, ?, ?);

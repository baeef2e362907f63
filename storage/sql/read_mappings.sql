SELECT id, memory_start, memory_limit, file_offset, process, file, build_id FROM _mapping
WHERE segment_id = :segment_id AND id >= :first_id ORDER BY id;

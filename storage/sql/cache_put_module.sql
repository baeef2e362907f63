INSERT INTO module_1 (key, build_id, used_ms) VALUES (:module, :build_id, :now_ms)
ON CONFLICT DO UPDATE SET build_id = max(build_id, :build_id), used_ms = :now_ms
WHERE abs(:now_ms - used_ms) > 60000 OR :build_id > build_id;

REPLACE INTO _policy (rowid, retention_ms, max_size_bytes, seal_after_ms, memory_limit_bytes)
VALUES (1, :retention_ms, :max_size_bytes, :seal_after_ms, :memory_limit_bytes);

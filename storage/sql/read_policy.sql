SELECT retention_ms, max_size_bytes, seal_after_ms, memory_limit_bytes FROM _policy;

DELETE FROM module_1
WHERE key = (SELECT key FROM module_1 ORDER BY used_ms LIMIT 1)
    AND (SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size) > :limit
RETURNING key;

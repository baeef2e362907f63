SELECT build_id FROM module_1 WHERE key = :module;

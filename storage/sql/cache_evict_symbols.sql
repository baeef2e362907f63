DELETE FROM symbol_1 WHERE module = :module;

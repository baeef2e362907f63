UPDATE _segment SET unnamed_since_ms = NULL, retry_ms = NULL WHERE id = :id;

INSERT OR IGNORE INTO _content (service, hash, kind, end_time, path, modified_ms)
VALUES (:service, :hash, :kind, :end_time, :path, :modified_ms);

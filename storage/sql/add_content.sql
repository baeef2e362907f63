INSERT OR IGNORE INTO _content (service, hash, kind, end_time) VALUES (:service, :hash, :kind, :end_time);

REPLACE INTO _block (segment_id, head, body) VALUES (:id, :head, :body);

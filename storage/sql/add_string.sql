INSERT INTO _string (segment_id, id, text, collapsed) VALUES (:segment_id, :id, :text, :collapsed);

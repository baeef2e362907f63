SELECT id, text FROM _string
WHERE segment_id = :segment_id AND id >= :first_id ORDER BY id;

INSERT INTO _packed_tree (segment_id, data) VALUES (:id, :data);

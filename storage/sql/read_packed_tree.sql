SELECT data FROM _packed_tree WHERE segment_id = :id ORDER BY id;

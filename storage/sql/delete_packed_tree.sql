DELETE FROM _packed_tree WHERE segment_id = :segment_id;

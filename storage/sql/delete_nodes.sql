DELETE FROM _node WHERE segment_id = :segment_id;

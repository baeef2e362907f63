DELETE FROM _block WHERE segment_id = :segment_id;

DELETE FROM _mapping WHERE segment_id = :segment_id;

DELETE FROM _string WHERE segment_id = :segment_id;

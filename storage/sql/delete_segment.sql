DELETE FROM _segment WHERE id = :segment_id;

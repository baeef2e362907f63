DELETE FROM _unsent WHERE segment_id = :segment_id;

UPDATE _unsent SET segment_id = :new_id WHERE segment_id = :id;

SELECT body FROM _block WHERE segment_id = :id;

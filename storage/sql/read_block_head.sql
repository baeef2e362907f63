SELECT head FROM _block WHERE segment_id = :id;

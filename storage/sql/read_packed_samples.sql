SELECT data FROM _packed_samples WHERE window_id = :id;

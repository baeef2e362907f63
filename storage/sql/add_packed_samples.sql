INSERT INTO _packed_samples (window_id, data) VALUES (:id, :data);

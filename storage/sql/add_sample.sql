INSERT INTO _sample (window_id, thread, node, samples, value) VALUES (?, ?, ?, ?, ?);

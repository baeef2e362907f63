INSERT INTO _sample (window_id, thread, node, samples, value) VALUES (:window_id, :thread, :node, :samples, :value)
ON CONFLICT DO UPDATE SET samples = samples + :samples, value = value + :value;

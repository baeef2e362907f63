SELECT thread, node, samples, value FROM _sample WHERE window_id = :window_id;

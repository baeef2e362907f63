-- OR FAIL is as in add_node.sql.
INSERT OR FAIL INTO _sample (window_id, thread, node, samples, value) VALUES (?, ?, ?, ?, ?);

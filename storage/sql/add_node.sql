INSERT INTO _node (segment_id, id, parent, frame) VALUES (?, ?, ?, ?);

SELECT id, parent, frame FROM _node
WHERE segment_id = :segment_id AND id >= :first_id ORDER BY id;

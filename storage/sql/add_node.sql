-- With OR FAIL, SQLite keeps no journal of the statement. The task is undone as a whole.
INSERT OR FAIL INTO _node (segment_id, id, parent, frame) VALUES (?, ?, ?, ?);

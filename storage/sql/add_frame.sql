INSERT INTO _frame (segment_id, id, address, name, file, mapping, line, start_line, flags)
VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?);

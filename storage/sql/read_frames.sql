SELECT id, address, name, file, mapping, line, start_line, flags FROM _frame
WHERE segment_id = :segment_id AND id >= :first_id ORDER BY id;

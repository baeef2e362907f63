DELETE FROM _frame WHERE segment_id = :segment_id;

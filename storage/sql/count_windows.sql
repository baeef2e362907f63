UPDATE _segment SET window_count = window_count + :count WHERE id = :segment_id;

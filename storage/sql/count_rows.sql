UPDATE _segment SET row_count = row_count + :count WHERE id = :id RETURNING row_count;

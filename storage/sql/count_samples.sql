UPDATE _segment SET sample_count = sample_count + :count WHERE id = :id RETURNING sample_count;

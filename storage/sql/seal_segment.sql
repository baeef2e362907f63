UPDATE _segment SET state = 'sealed', row_count = 0 WHERE id = :id AND state = 'closed';

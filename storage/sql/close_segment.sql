UPDATE _segment SET state = 'closed' WHERE id = :id AND state = 'open';

SELECT 1 FROM _unsent AS u JOIN _destination AS d ON d.id = u.destination_id
WHERE u.segment_id = :segment_id AND u.first_sample > 0 AND d.is_configured;

DELETE FROM _gap
WHERE end_time >= :start_time AND service = :service AND reason = 'missed_chunk' AND end_time - start_time < 0.0025;

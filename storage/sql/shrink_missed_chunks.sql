-- Only a chunk of the same JVM meets an end of the gap so exactly.
UPDATE _gap
SET start_time = iif(abs(start_time - :start_time) < 0.0025, :end_time, start_time),
    end_time = iif(abs(end_time - :end_time) < 0.0025, :start_time, end_time)
WHERE end_time > :start_time AND service = :service AND reason = 'missed_chunk'
    AND (abs(start_time - :start_time) < 0.0025 OR abs(end_time - :end_time) < 0.0025);

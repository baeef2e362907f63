-- When the nearest later chunk of the same JDK starts. find_previous_chunk.sql explains the test.
SELECT start_ns FROM _chunk
WHERE service = :service AND start_ns > :start_ns AND from_jdk
    AND abs((start_ticks - :start_ticks) * :ns_per_tick - (start_ns - :start_ns)) <= 1e8 + (start_ns - :start_ns) / 1e3
ORDER BY start_ns LIMIT 1;

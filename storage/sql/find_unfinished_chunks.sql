SELECT start_ns, start_ticks, end_ns, bytes, hash, finished, from_jdk, carry, source, path, offset, end_time
FROM _chunk
WHERE service = :service AND source = :source AND NOT finished;

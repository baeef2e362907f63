-- The earlier chunk that ends nearest to this one's start, among those on the same clock: from one start to the other,
-- as many ticks passed as nanoseconds, give or take 0.1 s and 0.1%. The JDK counts ticks from the start of the JVM.
SELECT start_ns, start_ticks, end_ns, bytes, hash, finished, from_jdk, carry, source, path, offset, end_time
FROM _chunk
WHERE service = :service AND start_ns < :start_ns AND end_ns > :start_ns - :start_ticks * :ns_per_tick - 1e9
    AND end_ns <= :start_ns + 1e6
    AND abs((:start_ticks - start_ticks) * :ns_per_tick - (:start_ns - start_ns)) <= 1e8 + (:start_ns - start_ns) / 1e3
ORDER BY end_ns DESC LIMIT 1;

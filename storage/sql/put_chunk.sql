REPLACE INTO _chunk (
    service, start_ns, start_ticks, end_ns, bytes, hash, finished, from_jdk, carry, source, path, offset, end_time
) VALUES (
    :service, :start_ns, :start_ticks, :end_ns, :bytes, :hash, :finished, :from_jdk, :carry, :source, :path, :offset,
    :end_time
);

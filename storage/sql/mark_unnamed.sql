UPDATE _segment SET unnamed_since_ms = coalesce(unnamed_since_ms, :now_ms),
    retry_ms = min(coalesce(retry_ms, :retry_ms), :retry_ms)
WHERE id = :id;

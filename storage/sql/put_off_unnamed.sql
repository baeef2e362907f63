-- It may have gained frames, or been woken, since it was claimed.
UPDATE _segment SET retry_ms = iif(retry_ms = :claimed_ms, :retry_ms, min(retry_ms, :retry_ms)) WHERE id = :id;

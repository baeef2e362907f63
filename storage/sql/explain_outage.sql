-- A target that was down and came back as a new process had one incident, not two.
UPDATE _gap
SET start_time = min(start_time, :start_time), end_time = max(end_time, :end_time), reason = 'restart', count = 1,
    detail = :detail || '; before that, ' || count || ' requests failed: ' || detail
WHERE id = (
    SELECT id FROM _gap
    WHERE end_time > :start_time AND service = :service AND instance = :instance AND reason = 'unreachable'
    ORDER BY end_time DESC LIMIT 1
);

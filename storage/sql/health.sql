-- The long statements of storage/health.c. Each "name:" line starts one, which C code knows as sql_NAME.

-- name: confirm_gap
-- Tells whether the row :id is a gap of this kind that touches this range.
SELECT 1 FROM _gap
WHERE id = :id AND end_time >= :from_time AND start_time <= :to_time
    AND service = :service AND instance = :instance AND event IS :event AND reason = :reason AND subject IS NULL;

-- name: find_other_gap
-- Gives the latest other gap of this kind that touches this range. It may read every gap that ends after :from_time.
SELECT id FROM _gap
WHERE id != :id AND end_time >= :from_time AND start_time <= :to_time
    AND service = :service AND instance = :instance AND event IS :event AND reason = :reason AND subject IS NULL
ORDER BY end_time DESC LIMIT 1;

-- name: explain_outage
-- Turns an "unreachable" gap into a "restart" gap. A target that was down and came back as a new process had one
-- incident, not two.
UPDATE _gap
SET start_time = min(start_time, :start_time), end_time = max(end_time, :end_time), reason = 'restart', count = 1,
    detail = :detail || '; before that, ' || count || ' requests failed: ' || detail
WHERE id = :id;

-- name: extend_gap
UPDATE _gap
SET start_time = min(start_time, :start_time), end_time = max(end_time, :end_time), count = count + :count,
    detail = iif(:count > 0, :detail, detail)
WHERE id = :id;

-- name: list_tries
-- Lists the gaps of the kinds that a failed request or an earlier start leaves.
SELECT service, instance, end_time FROM _gap
WHERE end_time > :after AND end_time <= :until
    AND reason IN (
        'unreachable', 'timeout', 'http_error', 'too_large', 'bad_input', 'unreadable', 'overload', 'storage_error',
        'not_running'
    ) AND subject IS NULL;

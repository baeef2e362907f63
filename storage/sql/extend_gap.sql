UPDATE _gap
SET start_time = min(start_time, :start_time), end_time = max(end_time, :end_time), count = count + :count,
    detail = iif(:count > 0, :detail, detail)
WHERE id = (
    SELECT id FROM _gap
    WHERE end_time >= :start_time - :slack AND start_time <= :end_time + :slack
        AND service = :service AND instance = :instance AND event IS :event AND reason = :reason AND subject IS NULL
    ORDER BY end_time DESC LIMIT 1
);

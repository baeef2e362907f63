INSERT INTO _target (service, instance, source, state, last_success, last_error)
VALUES (:service, :instance, :source, :state, nullif(:last_success, 0), :last_error)
ON CONFLICT DO UPDATE SET state = excluded.state, last_success = coalesce(excluded.last_success, last_success),
    last_error = excluded.last_error;

INSERT OR IGNORE INTO _gap (start_time, end_time, service, instance, event, reason, count, detail, subject)
VALUES (:start_time, :end_time, :service, :instance, :event, :reason, :count, :detail, :subject);

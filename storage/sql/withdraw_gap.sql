DELETE FROM _gap WHERE service = :service AND reason = :reason AND subject = :subject;

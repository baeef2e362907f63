INSERT INTO _segment (service, hour_end, state) VALUES (:service, :hour_end, :state);

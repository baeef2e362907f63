INSERT INTO _admitted_value (hour_end, service, instance, key, value)
VALUES (:hour_end, :service, :instance, :key, :value);

INSERT INTO _destination (name, is_configured) VALUES (:name, 1);

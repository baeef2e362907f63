UPDATE _destination SET is_configured = 1 WHERE name = :name;

UPDATE _destination SET is_configured = 0;

SELECT service, instance, source, state, last_success, last_error FROM _target ORDER BY 1, 2, 3;

SELECT value FROM _admitted_value
WHERE hour_end = :hour_end AND service = :service AND instance = :instance AND key = :key;

SELECT id FROM _segment WHERE hour_end = :hour_end AND service = :service AND state = :state;

-- Those of an hour that is over matter only while it has plain rows.
DELETE FROM _admitted_value
WHERE hour_end <= :now AND NOT EXISTS (
    SELECT 1 FROM _segment AS g
    WHERE g.hour_end = _admitted_value.hour_end AND g.service = _admitted_value.service AND g.state IN ('open', 'closed')
);

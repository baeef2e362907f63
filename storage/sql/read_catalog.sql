SELECT r.id, r.service, r.instance, r.labels, r.event, r.unit, r.kind, r.has_counts,
    w.start_time, w.end_time, w.idle, w.period_ns
FROM (
    SELECT series_id, min(idle) AS idle,
        coalesce(min(start_time) FILTER (WHERE NOT idle), min(start_time)) AS start_time,
        coalesce(max(end_time) FILTER (WHERE NOT idle), max(end_time)) AS end_time,
        min(coalesce(period_ns, 0)) FILTER (WHERE value != 0) AS period_ns
    FROM _window WHERE end_time > :from_time AND end_time <= :to_time
    GROUP BY series_id
) AS w
JOIN _series AS r ON r.id = w.series_id;

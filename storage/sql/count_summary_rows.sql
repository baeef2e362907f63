UPDATE _segment SET row_count = 3 * (SELECT count(*) FROM _string WHERE segment_id = :segment_id)
    + (SELECT count(*) FROM _window AS w CROSS JOIN _sample AS s ON s.window_id = w.id WHERE w.segment_id = :segment_id)
WHERE id = :segment_id;

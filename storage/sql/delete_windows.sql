DELETE FROM _window
WHERE end_time > (SELECT hour_end - 3600 FROM _segment WHERE id = :segment_id)
    AND end_time <= (SELECT hour_end FROM _segment WHERE id = :segment_id) AND segment_id = :segment_id;

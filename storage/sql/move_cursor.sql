-- A segment that was rewritten meanwhile may have other samples, so its window starts again.
UPDATE _unsent SET first_window = :window, first_sample = iif(segment_id = :segment_id, :sample, 0) WHERE id = :id;

DELETE FROM _series WHERE id NOT IN (SELECT series_id FROM _window);

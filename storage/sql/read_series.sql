SELECT id, service, instance, labels, event, unit, kind, has_counts FROM _series WHERE id = :id;

INSERT INTO _series (service, instance, labels, event, kind, unit, has_counts)
VALUES (:service, :instance, :labels, :event, :kind, :unit, :has_counts);

SELECT id FROM _series
WHERE service = :service AND instance = :instance AND labels = :labels AND event = :event AND kind = :kind
    AND unit = :unit AND has_counts = :has_counts;

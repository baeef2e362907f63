SELECT start_time, end_time, service, instance, event, reason, count, detail FROM _gap
WHERE end_time > :from_time AND start_time <= :to_time
ORDER BY end_time DESC LIMIT :limit;

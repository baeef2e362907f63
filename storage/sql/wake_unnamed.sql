UPDATE _segment SET retry_ms = 0
WHERE retry_ms > 0 AND service = coalesce(:service, service) AND hour_end >= :since;

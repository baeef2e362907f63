UPDATE _segment SET retry_ms = 0 WHERE retry_ms > 0 AND hour_end >= :since;

/* exchange/pace.h: how fast a forwarder may send. A destination does not tell its rate limit, and other senders share
 * it, so the rate is found by trial. Bytes are counted before compression, and times are by the monotonic clock. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct pace {
    double bytes_per_second;
    int64_t due_ms; /* Nothing may be sent before this time. */
};

void pace_init(struct pace *pace);
/* Returns how many bytes may be sent at once. */
size_t pace_burst_bytes(const struct pace *pace);
/* Accounts for bytes that were sent at `sent_ms`. `is_throttled` says that the destination asked for a lower rate. */
void pace_spend(struct pace *pace, size_t bytes, int64_t sent_ms, bool is_throttled);

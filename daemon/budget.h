/* daemon/budget.h: divides the setting memory_limit, and the file descriptors, among the parts of the daemon. */
#pragma once

#include "core/bytes.h"

/* The last three members are limits within `arena_bytes`, and not reservations. Several jobs run at once, so together
 * they could exceed `arena_bytes`, and an allocation then fails with ERROR_MEMORY. */
struct budget {
    size_t arena_bytes;    /* All arenas together may use this much. */
    size_t job_bytes;      /* This is for one decoding, or for the constants of one open JFR chunk. */
    size_t tree_bytes;     /* This is for the cached call trees of the segments that are being written. */
    size_t baseline_bytes; /* This is for the baselines of all targets. */
};

struct budget budget_of(int64_t memory_limit_bytes);
/* Returns how many requests to targets may be in flight, by memory and by the process's limit on open files. */
size_t budget_request_slots(int64_t memory_limit_bytes);
/* Makes the process keep within the limit. Call it before any thread starts. */
void budget_apply(int64_t memory_limit_bytes);

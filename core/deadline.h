/* core/deadline.h: when work that someone waits for is given up. */
#pragma once

#include <stdatomic.h>

#include "core/times.h"

struct deadline {
    int64_t at_ms; /* By the monotonic clock. */
    const atomic_bool *cancelled;
};

/* Accepts NULL, which never passes. */
static inline bool deadline_check(const struct deadline *deadline, struct error *err)
{
    return !deadline || (!*deadline->cancelled && time_monotonic_ms() < deadline->at_ms) ||
           error_set(err, ERROR_SYSTEM,
                     "the query ran out of time; select less, or use the command line, which has no limit");
}

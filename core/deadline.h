/* core/deadline.h: the time limit of a query that the daemon runs for a client. Long work checks it now and then. */
#pragma once

#include <stdatomic.h>

#include "core/times.h"

struct deadline {
    int64_t at_ms;                /* When the time is up, by the monotonic clock. */
    const atomic_bool *cancelled; /* Another thread sets this to end the work early. */
};

/* Returns false and sets `err` if the work must stop. A NULL deadline never expires. */
static inline bool deadline_check(const struct deadline *deadline, struct error *err)
{
    if (!deadline || (!*deadline->cancelled && time_monotonic_ms() < deadline->at_ms))
        return true;
    return error_set(err, ERROR_SYSTEM,
                     "the query ran out of time; select less, or use the command line, which has no limit");
}

/* core/deadline.h: when a query that the daemon runs for a client must stop. Long work checks it now and then. */
#pragma once

#include <stdatomic.h>

#include "core/times.h"

struct deadline {
    int64_t at_ms;                /* When the time is up, by the monotonic clock. */
    const atomic_bool *cancelled; /* Another thread sets this to end the work early. */
    int client_fd;                /* Unless this is 0, the work also ends when the peer of this socket hangs up. */
};

/* Returns false and sets `err` if the work must stop. A NULL deadline never expires. */
bool deadline_check(const struct deadline *deadline, struct error *err);

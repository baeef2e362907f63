/* core/deadline.c: the worker asks the kernel about the client's socket itself, because the loop does not watch a
 * connection that waits for a worker. A client that has only closed its sending side looks the same as one that has
 * gone, and counts as gone, as it does for other servers. */
#include "core/deadline.h"

#include <poll.h>

bool deadline_check(const struct deadline *deadline, struct error *err)
{
    if (!deadline)
        return true;
    if (*deadline->cancelled || time_monotonic_ms() >= deadline->at_ms)
        return error_set(err, ERROR_SYSTEM,
                         "the query ran out of time; select less, or use the command line, which has no limit");
    if (deadline->client_fd && poll(&(struct pollfd){deadline->client_fd, POLLRDHUP}, 1, 0) > 0)
        return error_set(err, ERROR_SYSTEM, "the query was stopped, because its client closed the connection");
    return true;
}

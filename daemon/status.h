/* daemon/status.h: the route /api/v1/daemon, which says what this daemon does and what it cannot collect. docs/api.md
 * lists the members. */
#pragma once

#include "daemon/watchdog.h"
#include "server/server.h"

/* Borrows `watchdog`, which must have been started by the time that the loop runs. */
void status_add_route(struct server *server, struct watchdog *watchdog);

/* server/server.h: serves the page and the API. Loop thread only; queries run on workers that collection does not need.
 */
#pragma once

#include <uv.h>

#include "daemon/watchdog.h"
#include "server/access.h"

struct web;

/* Borrows its arguments. `receiver` may be NULL. Returns NULL and sets `err` on failure. */
struct web *web_start(uv_loop_t *loop, const struct config *config, struct access *access,
                      const struct watchdog *watchdog, struct receiver *receiver, struct error *err);
/* Gives up its queries, and closes once they have ended. */
void web_stop(struct web *web);
/* After the loop has ended. Accepts NULL. */
void web_free(struct web *web);

/* daemon/web.h: serves the page and the API. Loop thread only; queries run on workers that collection does not need. */
#pragma once

#include <uv.h>

#include "daemon/access.h"
#include "daemon/pulse.h"

struct web;

/* Borrows `config` and `access`. Returns NULL and sets `err` on failure. */
struct web *web_start(uv_loop_t *loop, const struct config *config, struct access *access, const struct pulse *pulse,
                      struct error *err);
/* Gives up its queries, and closes once they have ended. */
void web_stop(struct web *web);

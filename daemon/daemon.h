/* daemon/daemon.h: runs the daemon for `stackwell run`. The calling thread becomes the loop thread. */
#pragma once

#include "daemon/config.h"

struct daemon_options {
    /* Fills in a new configuration. It is called at the start, and on a worker at each SIGHUP. */
    bool (*load)(struct config *config, const void *context, struct error *err);
    const void *context;
    bool only_serves; /* The daemon only reads the database, and collects nothing. */
};

/* Collects and serves until SIGTERM or SIGINT. A daemon that only serves has nothing to reload, so SIGHUP stops it too.
 * It fails only if it cannot start. */
bool daemon_run(const struct daemon_options *options, struct error *err);

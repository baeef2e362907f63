/* daemon/daemon.h: the process that `stackwell run` is. */
#pragma once

#include "daemon/config.h"

struct daemon_options {
    /* Fills in a fresh configuration: at the start, and on a worker at each SIGHUP. */
    bool (*load)(struct config *config, const void *context, struct error *err);
    const void *context;
    bool only_serves; /* It reads the database, and collects nothing. */
};

/* Collects and serves until SIGTERM or SIGINT. Fails only if it cannot start. */
bool daemon_run(const struct daemon_options *options, struct error *err);

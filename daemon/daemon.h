/* daemon/daemon.h: the collector. */
#pragma once

#include "config/config.h"

/* Collects and serves until SIGTERM or SIGINT. With no targets it only reads the database. Fails only if it cannot
 * start. */
bool daemon_run(const struct config *config, struct error *err);

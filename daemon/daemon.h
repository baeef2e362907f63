/* daemon/daemon.h: the collector. */
#pragma once

#include "config/config.h"

/* Collects until SIGTERM or SIGINT. Fails only if it cannot start. */
bool daemon_run(const struct config *config, struct error *err);

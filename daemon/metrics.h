/* daemon/metrics.h: gathers the daemon's own figures for /metrics. docs/service.md lists them. */
#pragma once

#include <stdio.h>

#include "daemon/watchdog.h"

/* Writes them in Prometheus's text format. Call it on the loop thread. */
void metrics_write(const struct watchdog *watchdog, FILE *out);

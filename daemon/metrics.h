/* daemon/metrics.h: the daemon's own figures, in Prometheus's text format. Loop thread only. */
#pragma once

#include <stdio.h>

#include "daemon/watchdog.h"

void metrics_write(const struct watchdog *watchdog, FILE *out);

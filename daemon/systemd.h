/* daemon/systemd.h: tells the service manager about the daemon's state, by sd_notify(3). Without a manager that
 * listens, these functions do nothing. */
#pragma once

#include "core/error.h"

/* Sends one message, after those before it. It never blocks, and drops the message if the manager has stopped reading.
 * A run of failures is logged once. Call it on the loop thread. */
void systemd_notify(const char *format, ...) PRINTF_LIKE(1);
/* Waits a moment for the messages that are not sent yet. Call it after the loop has ended. */
void systemd_flush(void);

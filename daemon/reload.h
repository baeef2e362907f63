/* daemon/reload.h: reads the configuration again, and puts what it can into effect. Use it on the loop thread only. */
#pragma once

#include "daemon/collector.h"
#include "daemon/daemon.h"
#include "server/access.h"

/* Start with the first three members set. */
struct reload {
    const struct daemon_options *options;
    struct collector *collector;
    struct access *access; /* A reload overwrites this, which the server reads. */
    bool is_pending;       /* Another reload was requested while one was under way. */
    bool is_stopping;      /* The owner sets this. No reload starts or takes effect afterwards. */

    /* While the job is busy, the members after it belong to it. */
    struct job job;
    struct config *config;
    struct access new_access;
    char unapplied[128]; /* This lists the keys that have changed and need a restart. */
    bool ok;
    struct error error;
};

/* Starts a reload. If one is under way, the new one starts when that has ended. */
void reload_request(struct reload *reload);

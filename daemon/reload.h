/* daemon/reload.h: reads the configuration again, and puts what it can into effect. Loop thread only. */
#pragma once

#include "daemon/collector.h"
#include "daemon/daemon.h"
#include "server/access.h"

/* Start with the first three members set. */
struct reload {
    const struct daemon_options *options;
    struct collector *collector;
    struct access *access;
    bool is_wanted, is_stopping;

    struct job job;
    struct config *config; /* The job's, as are the rest. */
    struct access new_access;
    char unapplied[128]; /* The keys that have changed and need a restart. */
    bool ok;
    struct error error;
};

/* One that comes while another is under way follows it. */
void reload_request(struct reload *reload);

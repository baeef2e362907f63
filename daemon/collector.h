/* daemon/collector.h: all that writes to the database: targets, pushes, forwarding and chores. Loop thread only. */
#pragma once

#include "daemon/config.h"
#include "daemon/target_set.h"
#include "exchange/forwarder.h"
#include "exchange/receiver.h"
#include "sources/discovery/discovery.h"
#include "storage/maintenance.h"

struct collector {
    struct source_context context;
    struct config *first; /* What it was started with. The settings that need a restart stay those. */
    struct config *current;
    struct target_set targets;
    struct discovery *discoveries;

    struct receiver receiver; /* All zeros unless pushes are taken. */
    struct forwarder forwarders[CONFIG_MAX_FORWARDS];
    struct job_queue forwarding;
    int64_t started_ms;
    struct store_task registration;
    struct background_job maintenance_job;
    struct maintenance maintenance;
    int64_t trim_due_ms; /* Monotonic. */
};

/* Opens the database. Blocks. It must not move until collector_close(), which is only for one that has opened. */
bool collector_open(struct collector *collector, struct config *config, struct error *err);
bool collector_start(struct collector *collector, uv_loop_t *loop, struct error *err);
/* Takes the targets of `config`. Its policy has been given to the store already. */
void collector_reconfigure(struct collector *collector, struct config *config);
/* Starts nothing new, and closes its handles. */
void collector_stop(struct collector *collector);
/* After the loop has ended. */
void collector_close(struct collector *collector);

/* daemon/collector.h: owns everything that writes to the database: the targets, the receiver, the forwarders and the
 * background jobs. Its life is open, start, any number of reconfigures, stop, and close.
 *
 * It is opened before the loop runs and closed after the loop has ended. The other calls are for the loop thread. */
#pragma once

#include "daemon/config.h"
#include "daemon/target_set.h"
#include "exchange/forwarder.h"
#include "exchange/receiver.h"
#include "sources/discovery/discovery.h"
#include "sources/processes/follower.h"
#include "storage/maintenance.h"
#include "storage/trusted_clock.h"

struct collector {
    struct source_context context;
    struct config *first;   /* It was started with this. The settings that need a restart are read from here. */
    struct config *current; /* This is the latest configuration that was applied. */
    struct target_set targets;
    struct discovery *discoveries; /* This list is in the order of the configuration. */
    struct follower *follower;     /* It is NULL unless this host's processes are discovered. */
    size_t excess_process_count;   /* There was no room for this many of its targets. */
    struct departures former_jvms; /* The last run had discovered these. The follower takes them over. */

    struct receiver receiver; /* It is all zeros unless pushes are enabled. */
    struct forwarder forwarders[CONFIG_MAX_FORWARDS];
    struct job_queue forwarding;
    int64_t started_ms;
    struct store_task registration; /* This task records the start of this run in the database. */
    struct background_job maintenance_job;
    struct maintenance maintenance;
    struct trusted_clock clock;
    uv_timer_t replacement_timer;
    size_t replacement_count; /* The store had this count when the targets were started. */
    int64_t trim_due_ms;      /* Free memory is next returned to the system at this time, by the monotonic clock. */
};

/* Opens the database, and keeps a reference to `config`. It blocks. If it succeeds, the collector must not move until
 * collector_close(). If it fails, there is nothing to close. */
bool collector_open(struct collector *collector, struct config *config, struct error *err);
bool collector_start(struct collector *collector, uv_loop_t *loop, struct error *err);
/* Switches to the targets and discoveries of `config`. The caller has already given its policy to the store. */
void collector_reconfigure(struct collector *collector, struct config *config);
/* Starts nothing new, and closes its handles, so that the loop can end. Accepts a collector that did not start. */
void collector_stop(struct collector *collector);
/* Commits what is still in memory, and closes the database. It blocks. */
void collector_close(struct collector *collector);

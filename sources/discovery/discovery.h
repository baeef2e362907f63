/* sources/discovery/discovery.h: follows one list of targets, and says when it has changed. Loop thread only.
 *
 * A discovery type knows how to fetch the list's text, from files or from a URL. All types give the format that
 * Prometheus's file_sd and http_sd share. */
#pragma once

#include "core/files.h"
#include "sources/discovery/known_lists.h"
#include "sources/source.h"

struct discovery;

/* A row of the table of discovery types, which is in discovery.c. */
struct discovery_type {
    const struct key *keys; /* This table has the one key that the type adds to a target, a KEY_ITEMS. */
    /* Does the part of a refresh that belongs on the loop, such as a request, and then calls discovery_end_fetch(). */
    void (*fetch)(struct discovery *discovery);
    /* Does the rest on a worker: it updates the discovery's `lists`. Of the other members, it may use only `request`
     * and `reply`. */
    void (*read)(struct discovery *discovery, const struct discovery_config *config);
    int64_t longest_wait_ms; /* The list is fetched at least this often, whatever refresh_interval says. */
    int64_t retry_ms;        /* After a failure, it is fetched at least this soon. */
};

extern const struct discovery_type file_discovery, http_discovery;

struct discovery {
    struct source_context *context;
    void (*on_change)(void *context);
    void *on_change_context;
    const struct discovery_config *config;
    struct config_snapshot *snapshot; /* It owns `config`. */
    struct target_list *found;        /* It is NULL until a first refresh has ended. */
    size_t excess_count;    /* The owner had no room for this many of `found`. The next refresh reports that. */
    struct discovery *next; /* The owner may use this to keep a list. */

    enum discovery_state {
        DISCOVERY_WORKS,
        DISCOVERY_OMITS, /* All lists are current, but parts of them are unusable. */
        DISCOVERY_FAILS, /* A list is broken or out of reach. */
    } state;
    struct outages *outages;
    uv_timer_t timer;
    bool is_reconfigured; /* The settings have changed since the latest job began. */
    bool is_stopping, is_closed;

    struct job job; /* It reads and parses. While it is busy, the members after it belong to it. */
    const struct discovery_config *job_config;
    struct target_list *draft; /* The job makes the next `found` in this. Its snapshot keeps `job_config` alive. */
    bool job_reads;            /* Otherwise the job only applies new settings to the lists that it has. */
    bool draft_is_ready;
    struct known_lists lists;
    struct omissions omissions; /* These are what the settings and the limits kept out of `found`. */

    /* A fetch over HTTP uses these two. A reload or a stop cancels it. */
    struct http_request request;
    struct spool reply;
};

/* `snapshot` owns `config`. `on_change` is called whenever `found` may have changed. Returns NULL if memory runs out.
 */
struct discovery *discovery_start(struct source_context *context, struct config_snapshot *snapshot,
                                  const struct discovery_config *config, void (*on_change)(void *context),
                                  void *on_change_context);
/* Takes new settings for the same list. `found` stays as it is until a worker has applied them to the lists that the
 * discovery has, so no target is lost meanwhile. */
void discovery_reconfigure(struct discovery *discovery, struct config_snapshot *snapshot,
                           const struct discovery_config *config);
/* The discovery frees itself on a later turn of the loop. */
void discovery_stop(struct discovery *discovery);

/* For the `fetch` of a type: has a worker call the type's `read`, and then schedules the next refresh. */
void discovery_end_fetch(struct discovery *discovery);

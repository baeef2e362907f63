/* sources/discovery/discovery.h: follows one list of targets, and says when it has changed. Loop thread only.
 *
 * A discovery type knows how to fetch the list's text, from files or from a URL. All types give the format that
 * Prometheus's file_sd and http_sd share. */
#pragma once

#include "core/files.h"
#include "sources/source.h"

struct discovery;

/* A row of the table of discovery types, which is in discovery.c. */
struct discovery_type {
    const struct key *keys; /* This table has the one key that the type adds to a target, a KEY_ITEMS. */
    /* Starts to fetch the list. It adds what it gets to `fetched`, and calls discovery_end_fetch() on the loop thread.
     */
    void (*fetch)(struct discovery *discovery);
    int64_t longest_wait_ms; /* The list is fetched at least this often, whatever refresh_interval says. */
    int64_t retry_ms;        /* After a failure, it is fetched at least this soon. */
};

extern const struct discovery_type file_discovery, http_discovery;

/* The text of one file or reply. */
struct fetched_text {
    const char *name;
    struct bytes text;
    const char *failure; /* Unless it is NULL, it says why the text could not be had. */
};

struct fetched_texts {
    struct arena arena;
    ARRAY(struct fetched_text) all;
};

struct discovery {
    struct source_context *context;
    void (*on_change)(void *context);
    void *on_change_context;
    const struct discovery_config *config;
    struct config_snapshot *snapshot; /* It owns `config`. */
    struct target_list *found;        /* It is NULL until a first fetch has ended. */
    struct discovery *next;           /* The owner may use this to keep a list. */

    struct fetched_texts fetched;    /* The fetch that is under way fills this in. */
    struct fetched_texts last_valid; /* For each name, this has the latest text that could be used. */
    uint64_t fetched_hash;           /* It tells whether a fetch has brought anything new. */
    struct error failure;            /* Its kind is 0 while the list works. */
    uv_timer_t timer;
    bool is_stopping, is_closed;

    /* A fetch over HTTP uses these two. A reload or a stop cancels it. */
    struct http_request request;
    struct spool reply;

    /* A fetch on a worker cannot be cancelled, so it keeps the settings that it began with. */
    struct job fetch_job;
    void (*fetch_blocking)(const struct discovery_config *config, struct fetched_texts *fetched);
    const struct discovery_config *fetch_config;
    struct config_snapshot *fetch_snapshot;

    struct job gap_job; /* It writes `gap`, whose strings are in `gap_arena`. */
    struct gap gap;
    struct arena gap_arena;
};

/* `snapshot` owns `config`. `on_change` is called whenever `found` may have changed. Returns NULL if memory runs out.
 */
struct discovery *discovery_start(struct source_context *context, struct config_snapshot *snapshot,
                                  const struct discovery_config *config, void (*on_change)(void *context),
                                  void *on_change_context);
/* Takes new settings for the same list. It applies them to the text that it has, so no target is lost meanwhile. */
void discovery_reconfigure(struct discovery *discovery, struct config_snapshot *snapshot,
                           const struct discovery_config *config);
/* The discovery frees itself on a later turn of the loop. */
void discovery_stop(struct discovery *discovery);

/* For the `fetch` of a type: ends the fetch, and schedules the next. */
void discovery_end_fetch(struct discovery *discovery);
/* For a `fetch` that must block: runs `fetch_blocking` on a worker, and then ends the fetch. */
void discovery_fetch_on_worker(struct discovery *discovery,
                               void (*fetch_blocking)(const struct discovery_config *config,
                                                      struct fetched_texts *fetched));

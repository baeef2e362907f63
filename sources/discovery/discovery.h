/* sources/discovery/discovery.h: follows one list of targets, in files or at a URL. Loop thread only. */
#pragma once

#include "core/files.h"
#include "config/snapshot.h"
#include "sources/source.h"

#define DISCOVERY_MAX_FILES 1000

/* The text of one file or reply. */
struct target_list {
    const char *name;
    struct bytes text;
    const char *failure; /* NULL unless it could not be had. */
};

struct target_lists {
    struct arena arena;
    ARRAY(struct target_list) all;
};

struct discovery {
    struct source_context *context;
    void (*on_change)(void *context);
    void *on_change_context;
    struct roster *owner; /* Of `config`. */
    const struct discovery_config *config;
    struct roster *found; /* NULL until there is a list. */
    struct discovery *next;

    struct target_lists sound; /* The latest of each that could be used. */
    struct target_lists fetched;
    uint64_t fetched_hash;
    struct error failure; /* Its kind is 0 for none. */

    uv_timer_t timer;
    struct job read_job, gap_job;
    struct roster *read_owner; /* Of the config that `read_job` was given. */
    const struct discovery_config *read_config;
    struct gap gap;
    struct arena gap_arena;
    struct http_request request;
    struct spool reply;
    bool is_stopping, is_closed;
};

/* NULL if memory runs out. */
struct discovery *discovery_start(struct source_context *context, struct roster *owner,
                                  const struct discovery_config *config, void (*on_change)(void *context),
                                  void *on_change_context);
/* Takes new settings for the same list, and applies them to what it has, so that no target is lost meanwhile. */
void discovery_reconfigure(struct discovery *discovery, struct roster *owner, const struct discovery_config *config);
/* It frees itself on a later turn of the loop. */
void discovery_stop(struct discovery *discovery);

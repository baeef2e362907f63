/* sources/source.h: the table of source types, and a source, which collects from one target on the event loop.
 *
 * A source decides when to collect, and gets the bytes. It hands them to ingest() on a worker. All of its own functions
 * run on the loop thread unless they say otherwise. docs/architecture.md has the recipe for a new type. */
#pragma once

#include "core/jobs.h"
#include "ingest/deferred_symbolizer.h"
#include "ingest/pipeline.h"
#include "remote/http_client.h"
#include "sources/health_flusher.h"
#include "sources/request_slots.h"
#include "sources/target.h"

/* What all sources share. It outlives them. */
struct source_context {
    uv_loop_t *loop;
    struct job_queue decodings, listings, resolutions, background_jobs, control_jobs, attaches;
    struct http_client *http;
    struct request_slots request_slots;
    struct health_flusher health_flusher;
    struct pipeline pipeline;
    struct symbolizer symbolizer;
    struct deferred_symbolizer deferred_symbolizer;
};

/* The struct of each type's running source starts with this. */
struct source {
    const struct target_config *target;
    struct source_context *context;
    struct feed feed; /* The source's jobs use it, one at a time. */
};

/* A row of the table of source types. */
struct source_type {
    /* The keys that a target of this type has besides the common ones. Their offsets are in struct target_config. The
     * first is a KEY_TEXT that gives the target's address, and a target that has it is of this type. */
    const struct key *keys;
    const char *example; /* An error message shows this, such as "pprof: URL". It may be NULL. */
    /* Types that share their keys have this, to say which addresses are theirs. Otherwise it is NULL. */
    bool (*accepts)(const char *address);
    /* Checks the settings, fills in the defaults, and calls target_set_url() or target_set_path(). It does no I/O. */
    bool (*validate)(struct target_config *target, struct arena *arena, struct error *err);
    /* For `stackwell check`: tries the target once, prints what it finds, and returns whether it works. It blocks. */
    bool (*check)(const struct target_config *target);

    /* Starts to collect, for the first time after `delay_ms`. It borrows `target`. Returns NULL if memory runs out. */
    struct source *(*start)(struct source_context *context, const struct target_config *target, int64_t delay_ms);
    /* Starts nothing new, commits what it has already fetched, and closes its handles, so that the loop can end. */
    void (*stop)(struct source *source);
    /* Whether a source that was stopped has no job left. */
    bool (*is_idle)(const struct source *source);
    /* Adds the last gaps of an idle source to its health buffer, on any thread. It may be NULL. */
    void (*finish)(struct source *source, int64_t now_ms);
    /* Frees a stopped source, on any thread. It must be idle, and the loop must have had a turn since the stop, or have
     * ended. */
    void (*destroy)(struct source *source);

    bool is_staggered;       /* Its first collections are spread across the interval, to even out the load. */
    bool loses_data_if_idle; /* What happens while it does not run is lost, and is a gap. A recording waits on disk. */
};

extern const struct source_type *const source_types[];
extern const size_t source_type_count;

/* For the `start` of a type: sets up `source`, which must not move. `options` need not have the common settings. */
void source_init(struct source *source, struct source_context *context, const struct target_config *target,
                 struct decode_options options);

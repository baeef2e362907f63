/* ingest/target_symbolizer.h: symbolizes the scrapes of one target. The calls block, and two jobs share them.
 *
 * The store job decodes and stores scrapes, and takes symbols only from the cache. The resolving job asks the resolvers
 * and fills the cache. So a slow symbol server cannot hold up collection. For each scrape the order is: look up,
 * resolve if the scrape needs it and there is time, apply. */
#pragma once

#include "decoders/snapshot.h"
#include "ingest/pipeline.h"
#include "remote/symbols/endpoint.h"
#include "remote/symbols/symbolizer.h"

struct target_symbolizer {
    const struct feed *feed;
    struct symbolizer *symbolizer;
    bool may_ask; /* The resolving job is idle, and could be run. The owner sets this before each ingest(). */

    /* The store job owns these. An epoch is an arbitrary number that goes into the identity of the process. */
    uint64_t restart_epoch; /* It changes at a restart that the process's mappings do not show. */
    uint64_t contact_epoch; /* It changes whenever another process may have taken the target's place. */
    uint64_t last_process_hash;
    _Atomic int64_t stored_at_ms; /* A scrape last had its symbols applied then. The resolving job reads this. */

    /* The resolving job owns these while it runs. The store job may use them only if `may_ask` is set. */
    struct arena arena;
    struct symbols due;  /* These are the addresses to ask about. */
    int64_t asked_at_ms; /* An address that the cache saw before then came from an earlier scrape, of any target. */
    struct endpoint_resolver endpoint;
};

/* Borrows its arguments. It must not move until target_symbolizer_release(). */
void target_symbolizer_init(struct target_symbolizer *target, const struct feed *feed, struct symbolizer *symbolizer,
                            const struct symbol_endpoint *endpoint, const struct http_settings *http);
void target_symbolizer_release(struct target_symbolizer *target);

/* Call this when the counters show that the process has restarted. */
void target_symbolizer_note_restart(struct target_symbolizer *target);
/* Call this when the target could not be reached, as another process may answer next. */
void target_symbolizer_note_absence(struct target_symbolizer *target);

/* The addresses of one scrape, with what the cache knows about them. All zeros means that it needs no symbols. */
struct scrape_symbols {
    struct arena arena;
    struct symbols symbols;
    uint64_t process;    /* It identifies this run of the process, for modules that have no build id. */
    bool needs_resolver; /* The resolving job has been given work. */
};

/* Fills `scrape`, which is all zeros, from the cache. If `may_ask` is set, it also gives the resolving job the
 * addresses that are due in the process's modules, from this scrape or an earlier one. The caller releases
 * `scrape->arena`. */
void target_symbolizer_look_up(struct target_symbolizer *target, const struct snapshot *snapshot,
                               struct scrape_symbols *scrape);
/* This is the resolving job. Returns whether it has found symbols for frames that are stored without them. */
bool target_symbolizer_resolve(struct target_symbolizer *target);
/* Fills in and returns `symbolized`, which lives in the scrape's arena. If there is nothing to do or no memory for it,
 * it returns `profile` itself. */
struct profile *target_symbolizer_apply(struct target_symbolizer *target, struct scrape_symbols *scrape,
                                        struct profile *profile, struct profile *symbolized);

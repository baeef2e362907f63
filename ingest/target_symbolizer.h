/* ingest/target_symbolizer.h: names for the addresses in one target's scrapes. Calls block.
 *
 * The job that decodes and stores scrapes only uses the cache. A job of its own asks the resolvers, so a scrape can be
 * stored without waiting for it. */
#pragma once

#include "decoders/snapshot.h"
#include "ingest/pipeline.h"
#include "remote/symbols/endpoint.h"
#include "remote/symbols/symbolizer.h"

struct target_symbolizer {
    const struct feed *feed;
    struct symbolizer *symbolizer;
    bool may_ask; /* The resolving job is idle, and could be run. The owner sets this before each ingest(). */

    /* The decoding job's. Each stands for the time in which no sign of another process has been seen. */
    uint64_t since_restart, since_doubt;
    uint64_t last_process_hash;
    _Atomic int64_t stored_at_ms; /* When a scrape last took its names. */

    /* The resolving job's while it runs. */
    struct arena arena;
    struct symbols due;
    int64_t asked_at_ms; /* What was wanted before then was wanted by an earlier scrape, of any target. */
    struct endpoint_resolver endpoint;
};

/* Borrows its arguments. It must not move until target_symbolizer_release(). */
void target_symbolizer_init(struct target_symbolizer *names, const struct feed *feed, struct symbolizer *symbolizer,
                            const struct symbol_endpoint *endpoint, const struct http_settings *http);
void target_symbolizer_release(struct target_symbolizer *names);

/* The counters show that another process answers now. */
void target_symbolizer_note_restart(struct target_symbolizer *names);
/* It could not be reached, so another may answer next. Only random addresses can show that it is the same. */
void target_symbolizer_note_absence(struct target_symbolizer *names);

/* What one scrape wants to know. All zeros is nothing. */
struct wanted_symbols {
    struct arena arena;
    struct symbols symbols;
    uint64_t process;
    bool was_asked_for;
};

/* Looks in the cache. If `may_ask`, which needs the resolving job to be idle, it gives that what is due in the
 * process's modules, from this scrape or an earlier one. The caller releases the arena of `wanted`. */
void target_symbolizer_want(struct target_symbolizer *names, const struct snapshot *snapshot,
                            struct wanted_symbols *wanted);
/* The resolving job. Returns whether stored frames can now be named. */
bool target_symbolizer_resolve(struct target_symbolizer *names);
/* `profile` itself if there is nothing to do or no memory for it; otherwise `named`, in the arena of `wanted`. */
struct profile *target_symbolizer_apply(struct target_symbolizer *names, struct wanted_symbols *wanted,
                                        struct profile *profile, struct profile *named);

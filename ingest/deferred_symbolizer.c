#include "ingest/deferred_symbolizer.h"

#include "core/log.h"
#include "remote/symbols/apply.h"
#include "storage/unsymbolized.h"

#define IDLE_MS (5 * SECOND_MS)
/* A segment waits a tenth of the time that it has waited already, so a month of them costs little. */
#define PATIENCE_DIVISOR 10
#define LONGEST_WAIT_MS HOUR_MS

/* One try at one segment. */
struct attempt {
    struct deferred_symbolizer *late;
    struct arena arena;
    struct unsymbolized_segment segment;
    struct symbols symbols;
    struct resolution resolution;
    int64_t writing_ms;
};

static bool claim(struct store *store, void *context, struct error *err)
{
    struct attempt *attempt = context;

    if (!attempt->late->has_begun) /* The configuration may name other servers and paths now. */
        store_wake_unsymbolized(store, 0);
    return store_claim_unsymbolized(store, &attempt->arena, &attempt->segment, err);
}

static bool apply_symbols(void *symbols, const struct profile *stored, struct arena *arena, struct profile *symbolized,
                          struct error *err)
{
    return symbols_apply(symbols, stored, 0, 0, arena, symbolized, err);
}

static bool conclude(struct store *store, void *context, struct error *err)
{
    struct attempt *attempt = context;
    struct unsymbolized_segment *segment = &attempt->segment;
    const struct symbolizer *symbolizer = attempt->late->symbolizer;
    int64_t now_ms = time_now_ms(), began_ms = time_monotonic_ms();
    int64_t wait_ms = MIN(MAX((now_ms - segment->since_ms) / PATIENCE_DIVISOR, RETRY_FIRST_MS), LONGEST_WAIT_MS);

    if (symbols_can_improve(&attempt->symbols, &segment->stacks.tree) &&
        !store_symbolize_segment(store, segment, apply_symbols, &attempt->symbols, err))
        return false;
    store_postpone_unsymbolized(store, segment,
                                MAX(symbolizer_due_ms(symbolizer, &attempt->resolution), now_ms + wait_ms));
    symbolizer_write_gaps(symbolizer, &attempt->resolution, &(struct origin){segment->entry.service, segment->instance},
                          store);
    attempt->writing_ms = time_monotonic_ms() - began_ms;
    return true;
}

static void try_segment(struct attempt *attempt)
{
    struct symbolizer *symbolizer = attempt->late->symbolizer;
    struct error err;

    attempt->symbols.arena = &attempt->arena;
    attempt->resolution = (struct resolution){&attempt->symbols, .needs_build_id = true};
    symbols_collect(&attempt->symbols, &attempt->segment.stacks.tree, 0);
    symbol_cache_load(&symbolizer->cache, &attempt->symbols);
    symbolizer_resolve(symbolizer, &attempt->resolution);
    if (!symbolizer->cancelled && !writer_run(&attempt->late->pipeline->writer, conclude, attempt, &err))
        log_warning("service %s: stored frames could not be named: %s", attempt->segment.entry.service, err.message);
}

static int64_t step(struct background_job *background_job)
{
    struct deferred_symbolizer *late = (struct deferred_symbolizer *)background_job;
    struct attempt attempt = {late, .arena.limit_bytes = late->pipeline->job_bytes};
    struct error err;
    bool ok = writer_run(&late->pipeline->writer, claim, &attempt, &err);

    late->has_begun |= ok;
    if (ok && attempt.segment.entry.id)
        try_segment(&attempt);
    arena_release(&attempt.arena);
    /* Collection gets the writer for most of the time. */
    return ok && attempt.segment.entry.id ? 4 * attempt.writing_ms : IDLE_MS;
}

void deferred_symbolizer_start(struct deferred_symbolizer *late, struct job_queue *queue, struct pipeline *pipeline,
                               struct symbolizer *symbolizer)
{
    *late = (struct deferred_symbolizer){.pipeline = pipeline, .symbolizer = symbolizer};
    background_job_start(&late->background_job, queue, step);
}

void symbolizer_write_gaps(const struct symbolizer *symbolizer, const struct resolution *resolution,
                           const struct origin *origin, struct store *store)
{
    for (const struct resolver_failure *failure = resolution->failures; failure < resolution->failures + RESOLVER_COUNT;
         failure++) {
        struct gap gap = {time_now_ms(),
                          time_now_ms(),
                          origin->service,
                          origin->instance,
                          NULL,
                          failure->reason,
                          1,
                          failure->error.message,
                          .slack_ms = symbolizer->settings->miss_expiry_ms + RETRY_LONGEST_MS};
        if (failure->reason && store_add_gap(store, &gap))
            log_warning("service %s: %s; its frames will be named when that works", origin->service, gap.detail);
    }
}

/* ingest/deferred_symbolizer.c: each segment with unsymbolized frames has a time for its next try. One step of the job
 * claims a segment that is due, asks the resolvers outside any transaction, and then rewrites the segment in one
 * transaction if any frame has improved.
 *
 * It asks only by build id, and never asks a target's endpoint: only a scrape shows which process answers there. */
#include "ingest/deferred_symbolizer.h"

#include "core/log.h"
#include "core/threads.h"
#include "remote/symbols/apply.h"
#include "storage/unsymbolized.h"

/* The job looks for a due segment this often. */
#define IDLE_MS (5 * SECOND_MS)
/* A segment waits a tenth of the time that it has been unsymbolized, so a month of old segments costs little. */
#define WAIT_DIVISOR 10
#define LONGEST_WAIT_MS HOUR_MS
/* After a step the job rests this many times as long as it has written, so that the writer is mostly free for
 * collection. */
#define REST_FACTOR 4

/* One try at one segment. */
struct segment_retry {
    struct deferred_symbolizer *deferred;
    struct arena arena;
    struct unsymbolized_segment segment;
    struct symbols symbols;
    struct resolution resolution;
    int64_t writing_ms; /* The try has held the writer for this long. */
};

static bool claim(struct store *store, void *context, struct error *err)
{
    struct segment_retry *retry = context;

    /* At start-up every segment is due, because the configuration may have other servers and paths than before. */
    if (!retry->deferred->has_begun)
        store_wake_unsymbolized(store, 0);
    return store_claim_unsymbolized(store, &retry->arena, &retry->segment, err);
}

static bool apply_symbols(void *symbols, const struct profile *stored, struct arena *arena, struct profile *symbolized,
                          struct error *err)
{
    return symbols_apply(symbols, stored, 0, 0, arena, symbolized, err);
}

/* Rewrites the segment if that improves it, and sets the time of its next try. */
static bool store_outcome(struct store *store, void *context, struct error *err)
{
    struct segment_retry *retry = context;
    struct unsymbolized_segment *segment = &retry->segment;
    const struct symbolizer *symbolizer = retry->deferred->symbolizer;
    int64_t now_ms = time_now_ms(), began_ms = time_monotonic_ms();
    int64_t wait_ms = MIN(MAX((now_ms - segment->since_ms) / WAIT_DIVISOR, RETRY_FIRST_MS), LONGEST_WAIT_MS);

    if (symbols_can_improve(&retry->symbols, &segment->stacks.tree) &&
        !store_symbolize_segment(store, segment, apply_symbols, &retry->symbols, err))
        return false;
    store_postpone_unsymbolized(store, segment,
                                MAX(symbolizer_due_ms(symbolizer, &retry->resolution), now_ms + wait_ms));
    deferred_symbolizer_record_failures(symbolizer, &retry->resolution,
                                        &(struct origin){segment->entry.service, segment->instance}, store);
    retry->writing_ms = time_monotonic_ms() - began_ms;
    return true;
}

static void try_segment(struct segment_retry *retry)
{
    struct symbolizer *symbolizer = retry->deferred->symbolizer;
    struct error err;

    ASSERT_MAY_BLOCK();
    retry->symbols.arena = &retry->arena;
    retry->resolution = (struct resolution){&retry->symbols, .needs_build_id = true};
    symbols_collect(&retry->symbols, &retry->segment.stacks.tree, 0);
    symbol_cache_load(&symbolizer->cache, &retry->symbols);
    symbolizer_resolve(symbolizer, &retry->resolution);
    if (!symbolizer->cancelled && !writer_run(&retry->deferred->pipeline->writer, store_outcome, retry, &err))
        log_warning("service %s: stored frames could not be symbolized: %s", retry->segment.entry.service, err.message);
}

static int64_t step(struct background_job *background_job)
{
    struct deferred_symbolizer *deferred = CONTAINER_OF(background_job, struct deferred_symbolizer, background_job);
    struct segment_retry retry = {deferred, .arena.limit_bytes = deferred->pipeline->job_bytes};
    struct error err;
    bool ok = writer_run(&deferred->pipeline->writer, claim, &retry, &err);

    deferred->has_begun |= ok;
    if (ok && retry.segment.entry.id)
        try_segment(&retry);
    arena_release(&retry.arena);
    return ok && retry.segment.entry.id ? REST_FACTOR * retry.writing_ms : IDLE_MS;
}

void deferred_symbolizer_start(struct deferred_symbolizer *deferred, struct job_queue *queue, struct pipeline *pipeline,
                               struct symbolizer *symbolizer)
{
    ASSERT_LOOP_THREAD();
    *deferred = (struct deferred_symbolizer){.pipeline = pipeline, .symbolizer = symbolizer};
    background_job_start(&deferred->background_job, queue, step);
}

void deferred_symbolizer_record_failures(const struct symbolizer *symbolizer, const struct resolution *resolution,
                                         const struct origin *origin, struct store *store)
{
    for (size_t i = 0; i < RESOLVER_COUNT; i++) {
        const struct resolver_failure *failure = &resolution->failures[i];
        struct gap gap = {
            .start_ms = time_now_ms(),
            .end_ms = time_now_ms(),
            .service = origin->service,
            .instance = origin->instance,
            .reason = failure->reason,
            .count = 1,
            .detail = failure->error.message,
            /* Tries can be this far apart, and their failures should still make one gap. */
            .slack_ms = symbolizer->settings->miss_expiry_ms + RETRY_LONGEST_MS,
        };
        if (failure->reason && store_add_gap(store, &gap))
            log_warning("service %s: %s; its frames will be symbolized when that works", origin->service, gap.detail);
    }
}

/* sources/discovery/outages.c: an outage stays in memory until its end is committed. Each write gives its whole span,
 * which the store merges with the row that it has, so a write that failed is made up for by the next one.
 *
 * The longer an outage has lasted, the less often its gap is lengthened. Its times are kept by the monotonic clock, so
 * that a step of the wall clock does not stretch it. */
#include "sources/discovery/outages.h"

#include <stdlib.h>

#include "core/log.h"
#include "core/text.h"
#include "core/threads.h"

/* If more outages than this wait for the database, the last ones are merged. */
#define MAX_OUTAGES 16
#define SHORTEST_WAIT_MS SECOND_MS
#define LONGEST_WAIT_MS MINUTE_MS
/* Outages that are this close together make one gap. */
#define GAP_SLACK_MS SECOND_MS

struct outage {
    int64_t start_ms, end_ms; /* The end is 0 while it lasts. */
    int64_t failure_count;    /* This leaves out the failures that are stored. */
    char service[LABEL_MAX_BYTES + 1], detail[1024];
};

struct outage_queue {
    struct outage items[MAX_OUTAGES]; /* The oldest is first, and only the newest can be ongoing. */
    size_t count;
};

struct outages {
    struct writer *writer;
    struct outage_queue unstored;
    uv_timer_t timer;
    bool is_due; /* An outage has begun or ended since the last write began. */
    bool is_closing;

    struct job job; /* While it is busy, the members after it belong to it. */
    struct outage_queue batch;
    bool is_written;
    struct error error;
};

static struct outage *current(struct outages *outages)
{
    struct outage_queue *queue = &outages->unstored;

    return queue->count && !queue->items[queue->count - 1].end_ms ? &queue->items[queue->count - 1] : NULL;
}

static bool add_gaps(struct store *store, void *context, struct error *err)
{
    const struct outage_queue *batch = context;
    int64_t now_ms = time_monotonic_ms(), to_wall_ms = time_now_ms() - now_ms;

    for (const struct outage *outage = batch->items; outage < batch->items + batch->count; outage++) {
        struct gap gap = {.start_ms = outage->start_ms + to_wall_ms,
                          .end_ms = (outage->end_ms ? outage->end_ms : now_ms) + to_wall_ms,
                          .service = outage->service,
                          .instance = "",
                          .reason = GAP_DISCOVERY,
                          .count = outage->failure_count,
                          .detail = outage->detail,
                          .slack_ms = GAP_SLACK_MS};
        store_add_gap(store, &gap);
    }
    return true;
}

static void write_batch(struct job *job)
{
    struct outages *outages = CONTAINER_OF(job, struct outages, job);

    outages->is_written = writer_run(outages->writer, add_gaps, &outages->batch, &outages->error);
}

static void start_write(uv_timer_t *timer)
{
    struct outages *outages = CONTAINER_OF(timer, struct outages, timer);

    uv_timer_stop(timer);
    outages->is_due = false;
    outages->batch = outages->unstored;
    jobs_start(&outages->job);
}

static void on_closed(uv_handle_t *timer)
{
    free(CONTAINER_OF(timer, struct outages, timer));
}

/* Decides what happens next. Call it after every change. */
static void proceed(struct outages *outages)
{
    if (outages->job.is_busy)
        return;
    if (outages->is_due && outages->unstored.count) {
        start_write(&outages->timer);
    } else if (outages->is_closing) {
        if (outages->unstored.count)
            log_warning("the gap of a failed discovery could not be stored: %s", outages->error.message);
        uv_close((uv_handle_t *)&outages->timer, on_closed);
    } else if (outages->unstored.count && !uv_is_active((uv_handle_t *)&outages->timer)) {
        int64_t age_ms = outages->is_written ? time_monotonic_ms() - outages->unstored.items[0].start_ms : 0;
        uv_timer_start(&outages->timer, start_write, (uint64_t)MIN(MAX(age_ms / 4, SHORTEST_WAIT_MS), LONGEST_WAIT_MS),
                       0);
    }
}

/* The batch is a copy of the first outages of the queue, which may have moved on since. */
static void forget_stored(struct outage_queue *queue, const struct outage_queue *batch)
{
    size_t kept_count = 0;

    assert(batch->count <= queue->count);
    for (size_t i = 0; i < queue->count; i++) {
        struct outage *outage = &queue->items[i];
        if (i < batch->count)
            outage->failure_count -= batch->items[i].failure_count;
        if (i >= batch->count || !outage->end_ms || outage->end_ms != batch->items[i].end_ms)
            memmove(&queue->items[kept_count++], outage, sizeof *outage);
    }
    queue->count = kept_count;
}

static void on_written(struct job *job)
{
    struct outages *outages = CONTAINER_OF(job, struct outages, job);

    if (outages->is_written)
        forget_stored(&outages->unstored, &outages->batch);
    proceed(outages);
}

struct outages *outages_new(struct source_context *context)
{
    struct outages *outages = calloc(1, sizeof *outages);

    if (!outages)
        return NULL;
    outages->writer = &context->pipeline.writer;
    outages->job = (struct job){write_batch, on_written, &context->control_jobs};
    uv_timer_init(context->loop, &outages->timer);
    return outages;
}

void outages_fail(struct outages *outages, const char *service, const char *detail)
{
    struct outage_queue *queue = &outages->unstored;

    ASSERT_LOOP_THREAD();
    assert(!outages->is_closing);
    if (current(outages) && strcmp(current(outages)->service, service) != 0) /* A reload has renamed the service. */
        outages_recover(outages);
    if (!current(outages)) {
        if (queue->count < MAX_OUTAGES)
            queue->items[queue->count++] = (struct outage){.start_ms = time_monotonic_ms()};
        queue->items[queue->count - 1].end_ms = 0;
        outages->is_due = true;
    }
    struct outage *outage = current(outages);
    outage->failure_count++;
    snprintf(outage->service, sizeof outage->service, "%s", service);
    text_printable(outage->detail, sizeof outage->detail, bytes_of(detail));
    proceed(outages);
}

void outages_recover(struct outages *outages)
{
    ASSERT_LOOP_THREAD();
    if (!current(outages))
        return;
    current(outages)->end_ms = time_monotonic_ms();
    outages->is_due = true;
    proceed(outages);
}

void outages_close(struct outages *outages)
{
    assert(!outages->is_closing);
    if (current(outages))
        current(outages)->end_ms = time_monotonic_ms();
    outages->is_closing = outages->is_due = true;
    proceed(outages);
}

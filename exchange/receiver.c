#include "exchange/receiver.h"

#include "core/log.h"
#include "core/text.h"

/* So that the rate bounds the number of requests too. */
#define LEAST_REQUEST_BYTES (4 * KIB)

struct held_refusals {
    struct refusal items[RECEIVER_MAX_HELD_GAPS];
    size_t count;
};

static bool write_gaps(struct store *store, void *context, struct error *err)
{
    const struct held_refusals *held = context;

    for (const struct refusal *refusal = held->items; refusal < held->items + held->count; refusal++)
        if (store_add_gap(store, &(struct gap){refusal->range.from_ms, refusal->range.to_ms, refusal->service, "", NULL,
                                               GAP_PUSH_REFUSED, refusal->count, refusal->cause.message,
                                               .slack_ms = 2 * MINUTE_MS}))
            log_warning("a push%s%s is refused: %s", *refusal->service ? " of " : "", refusal->service,
                        refusal->cause.message);
    return true;
}

/* Past the limit, the last stands for all other services. */
static void hold(struct receiver *receiver, const struct refusal *added)
{
    struct refusal *refusal = receiver->refusals;

    pthread_mutex_lock(&receiver->push_ingest.mutex);
    while (refusal < receiver->refusals + receiver->refusal_count && strcmp(refusal->service, added->service) != 0)
        refusal++;
    if (refusal == receiver->refusals + RECEIVER_MAX_HELD_GAPS) {
        *(--refusal)->service = '\0';
    } else if (refusal == receiver->refusals + receiver->refusal_count) {
        receiver->refusal_count++;
        *refusal = *added;
        refusal->count = 0;
    }
    refusal->cause = added->cause;
    refusal->range = (struct time_range){MIN(refusal->range.from_ms, added->range.from_ms),
                                         MAX(refusal->range.to_ms, added->range.to_ms)};
    refusal->count += added->count;
    pthread_mutex_unlock(&receiver->push_ingest.mutex);
}

static int64_t flush_refusals(struct background_job *background_job)
{
    struct receiver *receiver = CONTAINER_OF(background_job, struct receiver, background_job);
    struct held_refusals held;
    struct error ignored;

    pthread_mutex_lock(&receiver->push_ingest.mutex);
    held.count = receiver->refusal_count;
    memcpy(held.items, receiver->refusals, held.count * sizeof *held.items);
    receiver->refusal_count = 0;
    pthread_mutex_unlock(&receiver->push_ingest.mutex);
    if (held.count && !writer_run(&receiver->push_ingest.pipeline->writer, write_gaps, &held, &ignored))
        for (size_t i = 0; i < held.count; i++)
            hold(receiver, &held.items[i]);
    return SECOND_MS;
}

void receiver_start(struct receiver *receiver, const struct push_config *config, struct pipeline *pipeline,
                    struct job_queue *background_jobs)
{
    *receiver = (struct receiver){{config, pipeline, PTHREAD_MUTEX_INITIALIZER},
                                  {background_jobs->loop, JOBS_MAX_PUSHES},
                                  (double)config->max_bytes_per_second,
                                  time_monotonic_ms()};
    background_job_start(&receiver->background_job, background_jobs, flush_refusals);
}

/* A request may overdraw the allowance, so that one which is larger than a second's worth can pass. */
bool receiver_allows(struct receiver *receiver, uint64_t bytes)
{
    double rate = (double)receiver->push_ingest.config->max_bytes_per_second;
    int64_t now_ms = time_monotonic_ms();

    receiver->allowance_bytes =
        MIN(receiver->allowance_bytes + rate * (double)(now_ms - receiver->allowance_ms) / SECOND_MS, rate);
    receiver->allowance_ms = now_ms;
    if (receiver->allowance_bytes <= 0)
        return false;
    receiver->allowance_bytes -= (double)MAX(bytes, LEAST_REQUEST_BYTES);
    return true;
}

void receiver_note_refusal(struct receiver *receiver, const char *service, const struct error *cause)
{
    struct refusal refusal = {.cause = *cause, .range = {time_now_ms(), time_now_ms()}, .count = 1};

    text_printable(refusal.service, sizeof refusal.service, bytes_of(service ? service : ""));
    receiver->refused_count++;
    hold(receiver, &refusal);
}

void receiver_stop(struct receiver *receiver)
{
    background_job_stop(&receiver->background_job);
}

void receiver_release(struct receiver *receiver)
{
    if (receiver->push_ingest.pipeline)
        flush_refusals(&receiver->background_job);
    push_ingest_release(&receiver->push_ingest);
}

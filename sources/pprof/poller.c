/* Asks an HTTP target for its profiles, on schedule. */
#include <stdlib.h>

#include "sources/pprof/scrapes.h"
#include "sources/source.h"

#define REPLY_MEMORY_BYTES (256 * KIB)
/* A shorter wait costs no CPU profile, and the next snapshot covers it. */
#define LEAST_OVERLOAD_MS SECOND_MS
/* A scrape waits for its names until the next is due, but at least so long. */
#define LEAST_NAMING_MS 500
#define BACKOFF_MAX_TICKS 4
#define BACKOFF_MAX_MS (30 * SECOND_MS)

/* Requests that are made together, and not again until their replies are stored. So Go is never asked for two CPU
 * profiles at once, and what waits in memory is one reply for each URL. The CPU profile takes seconds, so it has a lane
 * of its own; the others share one, to be compared as one state of the process. */
struct lane {
    size_t first, end; /* Its profiles. */
    enum { LANE_IDLE, LANE_FETCHING, LANE_WAITING, LANE_STORING } state;
    bool is_due;
    int open_requests;
    int64_t fetched_at_ms; /* Monotonic. */
};

struct fetch {
    struct poller *poller;
    struct lane *lane;
    int64_t ticks_to_skip;
};

struct poller {
    struct source source;
    struct source_context *context;
    uv_timer_t timer;
    int64_t next_tick_ms; /* By the loop's clock. */
    bool is_stopping;
    struct lane lanes[2];
    struct fetch fetches[PROFILE_COUNT];
    struct reply replies[PROFILE_COUNT];
    struct job job;
    struct lane *storing; /* Until its replies are stored; NULL for none. */
    bool may_ask, awaits_names;
    struct job resolving;
    bool has_late_names;
    uv_timer_t names_timer;
    struct scrapes scrapes;
};

static void start_storing(struct poller *poller)
{
    for (size_t i = 0; i < COUNT_OF(poller->lanes) && !poller->storing; i++) {
        if (poller->lanes[i].state == LANE_WAITING) {
            poller->storing = &poller->lanes[i];
            poller->storing->state = LANE_STORING;
            poller->may_ask = !poller->resolving.is_busy && !poller->is_stopping;
            jobs_start(&poller->job);
        }
    }
}

static void end_fetching(struct poller *poller, struct lane *lane)
{
    lane->state = LANE_IDLE;
    lane->fetched_at_ms = time_monotonic_ms();
    for (size_t i = lane->first; i < lane->end; i++)
        if (poller->replies[i].is_present)
            lane->state = LANE_WAITING;
    start_storing(poller);
}

static void keep_reply(struct reply *reply)
{
    reply->is_present = true;
    reply->answered_ms = time_now_ms();
}

static void on_reply(struct http_request *request)
{
    struct fetch *fetch = request->context;

    keep_reply(CONTAINER_OF(request, struct reply, request));
    if (--fetch->lane->open_requests == 0)
        end_fetching(fetch->poller, fetch->lane);
}

static void start_fetching(struct poller *poller, struct lane *lane)
{
    lane->is_due = false;
    lane->state = LANE_FETCHING;
    for (size_t i = lane->first; i < lane->end; i++) {
        struct reply *reply = &poller->replies[i];
        if (!reply->request.url || poller->fetches[i].ticks_to_skip-- > 0)
            continue;
        reply->asked_ms = time_now_ms();
        if (!poller->scrapes.target->jfr_url) /* A profile is news even if it is the same as the last. */
            reply->request.etag[0] = '\0';
        if (http_start(poller->context->http, &reply->request))
            lane->open_requests++;
        else
            keep_reply(reply);
    }
    if (!lane->open_requests)
        end_fetching(poller, lane);
}

static void on_tick(uv_timer_t *timer)
{
    struct poller *poller = timer->data;
    int64_t now_ms = (int64_t)uv_now(timer->loop), interval_ms = poller->scrapes.target->interval_ms;

    /* A repeating timer would drift, and targets that were spread out would come to bunch. */
    poller->next_tick_ms += (MAX(now_ms - poller->next_tick_ms, 0) / interval_ms + 1) * interval_ms;
    uv_timer_start(timer, on_tick, (uint64_t)(poller->next_tick_ms - now_ms), 0);
    for (size_t i = 0; i < COUNT_OF(poller->lanes); i++) {
        poller->lanes[i].is_due = true;
        if (poller->lanes[i].state == LANE_IDLE)
            start_fetching(poller, &poller->lanes[i]);
    }
}

static void store_replies(struct job *job)
{
    struct poller *poller = CONTAINER_OF(job, struct poller, job);
    const struct lane *lane = poller->storing;

    poller->awaits_names = !poller->awaits_names &&
                           scrapes_decode(&poller->scrapes, poller->replies, lane->first, lane->end, poller->may_ask);
    for (size_t i = lane->first; i < lane->end; i++)
        spool_release(&poller->replies[i].body);
    if (!poller->awaits_names)
        scrapes_store(&poller->scrapes, poller->replies);
}

/* Does nothing unless a scrape is waiting for its names. */
static void stop_waiting(struct poller *poller)
{
    if (!uv_is_active((uv_handle_t *)&poller->names_timer))
        return;
    uv_timer_stop(&poller->names_timer);
    jobs_start(&poller->job);
}

static void on_names_overdue(uv_timer_t *timer)
{
    jobs_start(&((struct poller *)timer->data)->job);
}

static void resolve(struct job *job)
{
    struct poller *poller = CONTAINER_OF(job, struct poller, resolving);

    poller->has_late_names = target_symbolizer_resolve(&poller->scrapes.names);
}

static void on_resolved(struct job *job)
{
    struct poller *poller = CONTAINER_OF(job, struct poller, resolving);

    stop_waiting(poller);
    if (poller->has_late_names)
        background_job_wake(&poller->context->deferred_symbolizer.background_job);
}

static void wait_for_names(struct poller *poller)
{
    int64_t spare_ms = poller->storing->is_due ? 0 : poller->next_tick_ms - (int64_t)uv_now(poller->context->loop);
    int64_t wait_ms = MIN(MAX(spare_ms, LEAST_NAMING_MS), poller->context->symbolizer.settings->timeout_ms);

    if (poller->is_stopping) {
        jobs_start(&poller->job);
        return;
    }
    jobs_start(&poller->resolving);
    uv_timer_start(&poller->names_timer, on_names_overdue, (uint64_t)wait_ms, 0);
}

/* The wait doubles with each failure in a row. */
static int64_t ticks_to_skip(int failures, int64_t interval_ms)
{
    int64_t ticks = failures ? INT64_C(1) << MIN(failures - 1, 30) : 1;

    return MAX(MIN(MIN(ticks, BACKOFF_MAX_TICKS), BACKOFF_MAX_MS / interval_ms), 1) - 1;
}

static void on_replies_stored(struct job *job)
{
    struct poller *poller = CONTAINER_OF(job, struct poller, job);
    struct lane *lane = poller->storing;
    int64_t interval_ms = poller->scrapes.target->interval_ms;
    int64_t waited_ms = time_monotonic_ms() - lane->fetched_at_ms;
    bool is_reachable = false;

    if (poller->awaits_names) {
        wait_for_names(poller);
        return;
    }
    for (size_t i = lane->first; i < lane->end; i++) {
        struct reply *reply = &poller->replies[i];
        if (!reply->is_present)
            continue;
        reply->is_present = false;
        reply->skipped_before = waited_ms >= LEAST_OVERLOAD_MS ? waited_ms / interval_ms : 0;
        poller->fetches[i].ticks_to_skip = ticks_to_skip(poller->scrapes.endpoints[i].failures, interval_ms);
        is_reachable |= reply->request.outcome == HTTP_OK;
    }
    for (size_t i = 0; is_reachable && i < PROFILE_COUNT; i++) {
        const struct endpoint *endpoint = &poller->scrapes.endpoints[i];
        if (endpoint->failures && strcmp(endpoint->failure_reason, GAP_UNREACHABLE) == 0)
            poller->fetches[i].ticks_to_skip = 0;
    }
    lane->state = LANE_IDLE;
    poller->storing = NULL;
    start_storing(poller);
    if (lane->is_due && !poller->is_stopping)
        start_fetching(poller, lane);
}

static void stop(struct source *source)
{
    struct poller *poller = (struct poller *)source;

    poller->is_stopping = true;
    stop_waiting(poller);
    uv_close((uv_handle_t *)&poller->timer, NULL);
    uv_close((uv_handle_t *)&poller->names_timer, NULL);
    for (struct lane *lane = poller->lanes; lane < poller->lanes + COUNT_OF(poller->lanes); lane++) {
        if (lane->state != LANE_FETCHING)
            continue;
        for (size_t i = lane->first; i < lane->end; i++)
            http_cancel(&poller->replies[i].request);
        end_fetching(poller, lane);
    }
}

static bool is_idle(const struct source *source)
{
    const struct poller *poller = (const struct poller *)source;

    return !poller->storing && !poller->resolving.is_busy;
}

static void destroy(struct source *source)
{
    struct poller *poller = (struct poller *)source;

    for (size_t i = 0; i < PROFILE_COUNT; i++)
        spool_release(&poller->replies[i].body);
    scrapes_release(&poller->scrapes);
    feed_release(&source->feed);
    memory_count(-(ptrdiff_t)sizeof *poller);
    free(poller);
}

struct source *poller_start(struct source_context *context, const struct target_config *target, int64_t delay_ms)
{
    struct poller *poller = malloc(sizeof *poller);

    if (!poller)
        return NULL;
    memory_count(sizeof *poller);
    *poller = (struct poller){
        .source = {stop, is_idle, destroy},
        .context = context,
        .next_tick_ms = (int64_t)uv_now(context->loop) + delay_ms,
        .lanes = {{PROFILE_CPU, PROFILE_HEAP}, {PROFILE_HEAP, PROFILE_COUNT}},
        .job = {store_replies, on_replies_stored, &context->decodings},
        .resolving = {resolve, on_resolved, &context->resolutions},
        .scrapes = {target, &poller->source.feed},
    };
    source_init_feed(&poller->source, context, target);
    target_symbolizer_init(&poller->scrapes.names, target, &context->symbolizer, &context->pipeline);
    for (size_t i = 0; i < PROFILE_COUNT; i++) {
        struct reply *reply = &poller->replies[i];
        poller->fetches[i] = (struct fetch){poller, &poller->lanes[i != PROFILE_CPU]};
        spool_init(&reply->body, REPLY_MEMORY_BYTES);
        reply->request = (struct http_request){
            .url = i == 0 && target->jfr_url ? target->jfr_url : target->profile_urls[i],
            .timeout_ms = target->timeout_ms + target->durations_ms[i],
            .max_bytes = target->max_response_bytes,
            .settings = &target->http,
            .limit_name = "max_response_size",
            .body = &reply->body.sink,
            .on_done = on_reply,
            .context = &poller->fetches[i],
        };
    }
    uv_timer_init(context->loop, &poller->timer);
    uv_timer_init(context->loop, &poller->names_timer);
    poller->timer.data = poller->names_timer.data = poller;
    uv_timer_start(&poller->timer, on_tick, (uint64_t)delay_ms, 0);
    return &poller->source;
}

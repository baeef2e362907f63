/* sources/pprof/poller.c: the source type `pprof`, which asks a process for its profiles over HTTP at each interval.
 *
 * This file is the loop thread's half, and scrapes.c is the worker's. The requests go in two lanes, and each lane goes
 * round this cycle:
 *
 *     idle --tick--> queued --request slots--> fetching --last reply--> waiting --the feed is free--> storing --> idle
 *
 * A lane makes no request until its previous replies are stored. So Go is never asked for two CPU profiles at once, and
 * at most one reply for each URL waits in memory. If a scrape has addresses to resolve, storing is split in two, and
 * the resolving job runs in between. The scrape waits for that job only for a while, and without holding a thread.
 *
 * The feed is with the store job, with the health flusher, or free. Scrapes that are missed are noted here at once, and
 * become gaps when the feed is next free. */
#include <stdlib.h>

#include "core/threads.h"
#include "sources/pprof/scrapes.h"
#include "sources/ticker.h"

/* A delay that is shorter than this costs no CPU profile, and the next snapshot covers the time. */
#define LEAST_DELAY_MS SECOND_MS
/* A scrape waits for its symbols until the next scrape is due, but at least this long. */
#define LEAST_SYMBOL_WAIT_MS 500
#define LANE_COUNT 2

/* Profiles that are asked for together. The CPU profile takes seconds, so it has a lane of its own. The others share
 * one, so that they can be compared as one state of the process. */
struct lane {
    struct poller *poller;
    size_t first, end; /* It has the profiles from `first` up to `end`. */
    enum { LANE_IDLE, LANE_QUEUED, LANE_FETCHING, LANE_WAITING, LANE_STORING } state;
    bool is_due;      /* A tick came while the lane was busy. */
    bool has_ended;   /* Some request has ended since the target started. */
    bool works;       /* One of its latest requests got a profile. */
    bool follows_gap; /* Scrapes were missed since its latest requests. */
    unsigned wanted;  /* While it is queued, bit i says that profile i is to be asked for. */
    int open_requests;
    struct slot_claim claim;
    int64_t queued_at_ms, fetched_at_ms; /* These are by the monotonic clock. */
    int64_t delayed_count;               /* This many scrapes have been noted as missed since it was queued. */
    struct missed_scrapes overload;
};

struct poller {
    struct source source;
    struct ticker ticker;
    bool is_stopping;
    struct lane lanes[LANE_COUNT];
    struct scrapes scrapes;
    struct missed_scrapes pause;
    int64_t resumed_boot_ms; /* The latest pause was noticed at this time since boot. */

    struct health_offer offer;
    struct job store_job;
    struct lane *storing;      /* This is the lane in the state LANE_STORING, or NULL. */
    enum ingest_status status; /* The store job sets this. */

    struct job resolve_job;
    bool has_symbols_for_stored; /* The resolving job sets this if it has learned symbols that stored frames lack. */
    uv_timer_t symbol_timer;     /* It is active exactly while a scrape waits for its symbols. */
};

/* Missed scrapes */

/* Notes that `count` more scrapes were missed in the last `length_ms`. */
static void note_missed(struct missed_scrapes *missed, int64_t length_ms, int64_t count, const char *detail)
{
    int64_t now_ms = time_now_ms(), from_ms = now_ms - length_ms;

    *missed = (struct missed_scrapes){
        {missed->detail ? MIN(missed->span.from_ms, from_ms) : from_ms, now_ms}, missed->count + count, detail};
}

static void note_overload(struct lane *lane, int64_t length_ms, int64_t count, const char *detail)
{
    note_missed(&lane->overload, length_ms, count, detail);
    lane->follows_gap = true;
}

static void note_pause(struct poller *poller, int64_t length_ms, int64_t count)
{
    note_missed(&poller->pause, length_ms, count, "Stackwell was paused, or the host was suspended");
    poller->resumed_boot_ms = time_since_boot_ms();
    for (struct lane *lane = poller->lanes; lane < poller->lanes + LANE_COUNT; lane++)
        lane->follows_gap = true;
}

/* Returns how long a queued lane has waited, or 0 if that is too short to matter. The scrape that waits is late, and
 * those of the ticks since then are skipped. `*count` is how many of them no earlier call has counted. */
static int64_t measure_wait_ms(struct lane *lane, int64_t *count)
{
    int64_t waited_ms = time_monotonic_ms() - lane->queued_at_ms, interval_ms = lane->poller->ticker.interval_ms;
    bool is_late = waited_ms >= MIN(LEAST_DELAY_MS, interval_ms);

    *count = is_late ? 1 + waited_ms / interval_ms - lane->delayed_count : 0;
    lane->delayed_count += *count;
    return is_late ? waited_ms : 0;
}

static void note_wait_for_slots(struct lane *lane)
{
    int64_t count, waited_ms = measure_wait_ms(lane, &count);

    if (waited_ms)
        note_overload(lane, waited_ms, count, NO_SLOT_DETAIL);
}

/* The feed must be free. */
static void record_missed(struct poller *poller)
{
    if (poller->pause.detail)
        scrapes_record_pause(&poller->scrapes, &poller->pause);
    poller->pause = (struct missed_scrapes){0};
    for (struct lane *lane = poller->lanes; lane < poller->lanes + LANE_COUNT; lane++) {
        if (lane->overload.detail)
            scrapes_record_overload(&poller->scrapes, lane->first, lane->end, &lane->overload);
        lane->overload = (struct missed_scrapes){0};
    }
}

static void end_storing(struct lane *lane);

/* If the feed is free, has the replies that wait stored, or else offers the feed to the health flusher. Failures need
 * no worker, so thousands of them cannot hold up a profile in the decoders' queue. */
static void use_feed(struct poller *poller)
{
    if (poller->storing || !health_offer_withdraw(&poller->offer))
        return;
    record_missed(poller);
    for (struct lane *lane = poller->lanes; lane < poller->lanes + LANE_COUNT; lane++) {
        if (lane->state != LANE_WAITING)
            continue;
        poller->storing = lane;
        lane->state = LANE_STORING;
        if (lane->works) {
            poller->scrapes.symbolizer.may_ask = !poller->resolve_job.is_busy && !poller->is_stopping;
            jobs_start(&poller->store_job);
        } else {
            scrapes_store(&poller->scrapes, lane->first, lane->end);
            end_storing(lane);
        }
        return;
    }
    if (!poller->is_stopping)
        health_flusher_offer(&poller->source.context->health_flusher, &poller->offer);
}

static void on_feed_returned(struct health_offer *offer)
{
    use_feed(CONTAINER_OF(offer, struct poller, offer));
}

/* Fetching */

static struct request_slots *slots_of(const struct lane *lane)
{
    return &lane->poller->source.context->request_slots;
}

static void make_idle(struct lane *lane)
{
    lane->state = LANE_IDLE;
    request_slots_release(slots_of(lane), &lane->claim);
}

/* Failed requests have nothing to store, so others need not wait until the feed is free. */
static void give_up_slots(struct lane *lane)
{
    for (size_t i = lane->first; i < lane->end; i++) {
        struct reply *reply = lane->poller->scrapes.endpoints[i].reply;
        if (reply)
            spool_release(&reply->body);
    }
    request_slots_release(slots_of(lane), &lane->claim);
}

static void end_fetching(struct lane *lane)
{
    bool has_reply = false, works = false;

    assert(lane->state == LANE_FETCHING);
    for (size_t i = lane->first; i < lane->end; i++) {
        const struct reply *reply = lane->poller->scrapes.endpoints[i].reply;
        has_reply |= reply != NULL;
        works |= reply && reply->request.outcome == HTTP_OK;
    }
    if (has_reply) {
        lane->state = LANE_WAITING;
        lane->has_ended = true;
        lane->works = works;
        lane->fetched_at_ms = time_monotonic_ms();
        request_slots_note_ended(&lane->claim);
        if (!works)
            give_up_slots(lane);
    } else {
        make_idle(lane);
    }
    use_feed(lane->poller);
}

/* Whether a tick is late enough to show that the daemon was paused. */
static bool is_pause(const struct ticker *ticker, int64_t late_ms)
{
    return late_ms >= MAX(ticker->interval_ms, LEAST_DELAY_MS);
}

static void on_reply(struct http_request *request)
{
    struct lane *lane = request->context;
    struct reply *reply = CONTAINER_OF(request, struct reply, request);
    int64_t took_ms = time_since_boot_ms() - reply->asked_boot_ms;

    reply_note_ended(reply);
    /* A reply that has waited through a pause must not be taken to cover that time. The tick that reveals the pause may
     * come only after the reply. */
    reply->follows_gap |= reply->asked_boot_ms < lane->poller->resumed_boot_ms ||
                          is_pause(&lane->poller->ticker, time_since_boot_ms() - lane->poller->ticker.next_boot_ms);
    /* Only a pause lets a request outlast its timeout. A profile would then be stored under the wrong time, and a
     * failure would not be the target's fault. */
    if (took_ms >= request->timeout_ms + LEAST_DELAY_MS) {
        note_pause(lane->poller, took_ms, 0);
        endpoint_drop_reply(reply->endpoint);
    } else if (request->outcome == HTTP_OK) {
        /* A CPU profile that is under way shows no sign of life for seconds, so another URL has to vouch for it. */
        lane->works = true;
        for (struct lane *each = lane->poller->lanes; each < lane->poller->lanes + LANE_COUNT; each++)
            request_slots_promote(slots_of(lane), &each->claim);
    }
    if (--lane->open_requests == 0)
        end_fetching(lane);
}

static void on_slots_granted(struct slot_claim *claim)
{
    struct lane *lane = CONTAINER_OF(claim, struct lane, claim);
    const struct source *source = &lane->poller->source;
    const struct pprof_settings *settings = &source->target->pprof;
    int64_t delayed_count, late_ms = measure_wait_ms(lane, &delayed_count);
    bool follows_gap = lane->follows_gap || late_ms;

    assert(lane->state == LANE_QUEUED);
    lane->state = LANE_FETCHING;
    lane->is_due = lane->follows_gap = false;
    for (size_t i = lane->first; i < lane->end; i++) {
        if (!(lane->wanted >> i & 1))
            continue;
        struct reply *reply =
            endpoint_begin_reply(&lane->poller->scrapes.endpoints[i],
                                 endpoint_request(source->target, settings->urls[i], settings->durations_ms[i]));
        if (!reply) {
            note_overload(lane, late_ms, 1, "out of memory");
            continue;
        }
        reply->request.on_done = on_reply;
        reply->request.context = lane;
        reply->follows_gap = follows_gap;
        reply->late_ms = late_ms;
        reply->delayed_count = delayed_count;
        lane->open_requests += reply_start_request(reply, source->context->http);
    }
    if (!lane->open_requests)
        end_fetching(lane);
}

static void on_cut_short(struct slot_claim *claim)
{
    struct lane *lane = CONTAINER_OF(claim, struct lane, claim);

    for (size_t i = lane->first; i < lane->end; i++) {
        struct reply *reply = lane->poller->scrapes.endpoints[i].reply;
        if (reply && !reply->has_ended)
            reply_cut_short(reply);
    }
    lane->open_requests = 0;
    end_fetching(lane);
}

static enum standing standing_of(struct poller *poller)
{
    enum standing standing = STANDING_UNTRIED;

    for (struct lane *lane = poller->lanes; lane < poller->lanes + LANE_COUNT; lane++) {
        if (lane->works)
            return STANDING_WORKING;
        if (lane->has_ended)
            standing = STANDING_FAILING;
    }
    return standing;
}

/* Claims slots for those of the lane's URLs that are not backing off. */
static void start_queueing(struct lane *lane)
{
    struct poller *poller = lane->poller;
    size_t count = 0;

    assert(lane->state == LANE_IDLE && !poller->is_stopping);
    lane->is_due = false;
    lane->wanted = 0;
    for (size_t i = lane->first; i < lane->end; i++) {
        if (poller->source.target->pprof.urls[i] && endpoint_is_due(&poller->scrapes.endpoints[i])) {
            lane->wanted |= 1U << i;
            count++;
        }
    }
    if (!count)
        return;
    lane->state = LANE_QUEUED;
    lane->queued_at_ms = time_monotonic_ms();
    lane->delayed_count = 0;
    request_slots_claim(slots_of(lane), &lane->claim, count, standing_of(poller));
}

static void on_tick(struct ticker *ticker, int64_t late_ms)
{
    struct poller *poller = CONTAINER_OF(ticker, struct poller, ticker);

    if (is_pause(ticker, late_ms))
        note_pause(poller, late_ms, late_ms / ticker->interval_ms);
    /* The snapshots go first, because they show soonest whether the target works. */
    for (size_t i = LANE_COUNT; i > 0; i--) {
        struct lane *lane = &poller->lanes[i - 1];
        lane->is_due = true;
        if (lane->state == LANE_IDLE)
            start_queueing(lane);
        else if (lane->state == LANE_QUEUED)
            note_wait_for_slots(lane);
    }
    use_feed(poller);
}

/* Storing */

static void store_replies(struct job *job)
{
    struct poller *poller = CONTAINER_OF(job, struct poller, store_job);

    poller->status = scrapes_store(&poller->scrapes, poller->storing->first, poller->storing->end);
}

/* If a scrape is waiting for its symbols, this has it stored with those that are known by now. */
static void stop_waiting_for_symbols(struct poller *poller)
{
    if (!uv_is_active((uv_handle_t *)&poller->symbol_timer))
        return;
    uv_timer_stop(&poller->symbol_timer);
    jobs_start(&poller->store_job);
}

static void on_symbols_overdue(uv_timer_t *timer)
{
    jobs_start(&CONTAINER_OF(timer, struct poller, symbol_timer)->store_job);
}

static void resolve(struct job *job)
{
    struct poller *poller = CONTAINER_OF(job, struct poller, resolve_job);

    poller->has_symbols_for_stored = target_symbolizer_resolve(&poller->scrapes.symbolizer);
}

static void on_resolved(struct job *job)
{
    struct poller *poller = CONTAINER_OF(job, struct poller, resolve_job);

    stop_waiting_for_symbols(poller);
    if (poller->has_symbols_for_stored)
        background_job_wake(&poller->source.context->deferred_symbolizer.background_job);
}

static void wait_for_symbols(struct poller *poller)
{
    const struct source_context *context = poller->source.context;
    int64_t spare_ms = poller->storing->is_due ? 0 : poller->ticker.next_ms - (int64_t)uv_now(context->loop);
    int64_t wait_ms = MIN(MAX(spare_ms, LEAST_SYMBOL_WAIT_MS), context->symbolizer.settings->timeout_ms);

    if (poller->is_stopping) {
        jobs_start(&poller->store_job);
        return;
    }
    jobs_start(&poller->resolve_job);
    uv_timer_start(&poller->symbol_timer, on_symbols_overdue, (uint64_t)wait_ms, 0);
}

/* One URL that answers shows that the process is back, so the URLs that could not reach it need wait no longer. */
static void end_backoff_of_unreachable(struct poller *poller)
{
    for (size_t i = 0; i < PROFILE_COUNT; i++) {
        struct endpoint *endpoint = &poller->scrapes.endpoints[i];
        if (endpoint->failure_reason && strcmp(endpoint->failure_reason, GAP_UNREACHABLE) == 0)
            endpoint->ticks_to_skip = 0;
    }
}

static void end_storing(struct lane *lane)
{
    struct poller *poller = lane->poller;
    int64_t interval_ms = poller->ticker.interval_ms, waited_ms = time_monotonic_ms() - lane->fetched_at_ms;
    bool is_reachable = false;

    for (size_t i = lane->first; i < lane->end; i++) {
        struct endpoint *endpoint = &poller->scrapes.endpoints[i];
        if (!endpoint->reply)
            continue;
        is_reachable |= endpoint->reply->request.outcome == HTTP_OK;
        endpoint_end_reply(endpoint, interval_ms);
    }
    if (is_reachable)
        end_backoff_of_unreachable(poller);
    if (waited_ms >= MAX(interval_ms, LEAST_DELAY_MS))
        note_overload(lane, waited_ms, waited_ms / interval_ms,
                      "scrapes were skipped while an earlier one waited to be decoded and stored");
    poller->storing = NULL;
    make_idle(lane);
    use_feed(poller);
    if (lane->state == LANE_IDLE && lane->is_due && !poller->is_stopping)
        start_queueing(lane);
}

static void on_replies_stored(struct job *job)
{
    struct poller *poller = CONTAINER_OF(job, struct poller, store_job);

    if (poller->status == INGEST_WANTS_SYMBOLS)
        wait_for_symbols(poller);
    else
        end_storing(poller->storing);
}

/* The source's life */

static int64_t shortest_duration_ms(const struct pprof_settings *settings)
{
    int64_t shortest_ms = TIME_MAX_MS;

    for (size_t i = 0; i < PROFILE_COUNT; i++)
        if (settings->urls[i])
            shortest_ms = MIN(shortest_ms, settings->durations_ms[i]);
    return shortest_ms;
}

static struct source *start(struct source_context *context, const struct target_config *target, int64_t delay_ms)
{
    struct poller *poller = malloc(sizeof *poller);

    if (!poller)
        return NULL;
    memory_count(sizeof *poller);
    *poller = (struct poller){
        .lanes = {{poller, PROFILE_CPU, PROFILE_HEAP}, {poller, PROFILE_HEAP, PROFILE_COUNT}},
        .offer = {&poller->source.feed, on_feed_returned},
        .store_job = {store_replies, on_replies_stored, &context->decodings},
        .resolve_job = {resolve, on_resolved, &context->resolutions},
    };
    source_init(&poller->source, context, target,
                (struct decode_options){.sample_labels = target->pprof.sample_labels});
    scrapes_init(&poller->scrapes, target, &poller->source.feed, &context->symbolizer);
    for (struct lane *lane = poller->lanes; lane < poller->lanes + LANE_COUNT; lane++)
        lane->claim = (struct slot_claim){on_slots_granted, on_cut_short,
                                          endpoint_patience_ms(target, shortest_duration_ms(&target->pprof))};
    uv_timer_init(context->loop, &poller->symbol_timer);
    ticker_start(&poller->ticker, context->loop, delay_ms, target->interval_ms, on_tick);
    return &poller->source;
}

/* Requests that are under way are cancelled. Replies that have come are still stored. */
static void stop(struct source *source)
{
    struct poller *poller = CONTAINER_OF(source, struct poller, source);

    ASSERT_LOOP_THREAD();
    poller->is_stopping = true;
    stop_waiting_for_symbols(poller);
    uv_close((uv_handle_t *)&poller->ticker.timer, NULL);
    uv_close((uv_handle_t *)&poller->symbol_timer, NULL);
    /* The queue is left first, because a lane that gives up its slots or its place can start the other one fetching. */
    for (struct lane *lane = poller->lanes; lane < poller->lanes + LANE_COUNT; lane++) {
        if (lane->state == LANE_QUEUED) {
            note_wait_for_slots(lane);
            make_idle(lane);
        }
    }
    for (struct lane *lane = poller->lanes; lane < poller->lanes + LANE_COUNT; lane++) {
        if (lane->state != LANE_FETCHING)
            continue;
        for (size_t i = lane->first; i < lane->end; i++)
            if (poller->scrapes.endpoints[i].reply && !poller->scrapes.endpoints[i].reply->has_ended)
                endpoint_drop_reply(&poller->scrapes.endpoints[i]);
        end_fetching(lane);
    }
    use_feed(poller);
}

static bool is_idle(const struct source *source)
{
    const struct poller *poller = CONTAINER_OF(source, const struct poller, source);

    return !poller->storing && !poller->offer.is_borrowed && !poller->resolve_job.is_busy;
}

/* A failing URL is taken to have failed until the end, so only the time after that is Stackwell's fault. */
static void finish(struct source *source, int64_t now_ms)
{
    struct poller *poller = CONTAINER_OF(source, struct poller, source);

    assert(poller->is_stopping && is_idle(source));
    record_missed(poller);
    for (size_t i = 0; i < PROFILE_COUNT; i++)
        endpoint_extend_failure(&poller->scrapes.endpoints[i], &source->feed, now_ms);
}

static void destroy(struct source *source)
{
    struct poller *poller = CONTAINER_OF(source, struct poller, source);

    assert(poller->is_stopping && is_idle(source));
    scrapes_release(&poller->scrapes);
    feed_release(&source->feed);
    memory_count(-(ptrdiff_t)sizeof *poller);
    free(poller);
}

const struct source_type pprof_source = {
    .keys = pprof_keys,
    .example = "pprof: URL",
    .validate = pprof_validate,
    .check = pprof_check,
    .start = start,
    .stop = stop,
    .is_idle = is_idle,
    .finish = finish,
    .destroy = destroy,
    .is_staggered = true,
    .loses_data_if_idle = true,
};

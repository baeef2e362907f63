/* sources/health_flusher.c: a feed is due at the next multiple of its period, which is a power of two that grows with
 * the age of its last news. So feeds whose outages began at different times still come due together, and share a
 * transaction. That matters because rows share pages, and a commit writes whole pages. */
#include "sources/health_flusher.h"

#include "core/threads.h"
#include "core/times.h"

#define SHORTEST_PERIOD_MS 125
#define LONGEST_PERIOD_MS (32 * SECOND_MS)
#define RETRY_MS SECOND_MS

static struct health_offer *offer_of(struct list_link *link)
{
    return link ? CONTAINER_OF(link, struct health_offer, link) : NULL;
}

static void on_timer(uv_timer_t *timer);

static void wake_at(struct health_flusher *flusher, int64_t due_ms)
{
    if (flusher->is_stopping || (flusher->timer_due_ms && flusher->timer_due_ms <= due_ms))
        return;
    flusher->timer_due_ms = due_ms;
    uv_timer_start(&flusher->timer, on_timer, (uint64_t)MAX(due_ms - time_monotonic_ms(), 1), 0);
}

/* Borrows the feeds that are due, and sets the timer for the rest. */
static void start_flush(struct health_flusher *flusher)
{
    int64_t now_ms = time_monotonic_ms();
    struct feed **end = &flusher->feeds;

    if (flusher->job.is_busy || flusher->is_stopping) /* on_flushed() calls this again. */
        return;
    for (struct health_offer *offer = offer_of(flusher->offered.first), *next; offer; offer = next) {
        next = offer_of(offer->link.next);
        if (offer->due_ms > now_ms) {
            wake_at(flusher, offer->due_ms);
            continue;
        }
        list_remove(&offer->link);
        list_append(&flusher->borrowed, &offer->link);
        offer->is_borrowed = true;
        *end = offer->feed;
        end = &offer->feed->next_to_flush;
    }
    *end = NULL;
    if (flusher->feeds)
        jobs_start(&flusher->job);
}

static void on_timer(uv_timer_t *timer)
{
    struct health_flusher *flusher = CONTAINER_OF(timer, struct health_flusher, timer);

    flusher->timer_due_ms = 0;
    start_flush(flusher);
}

static void flush(struct job *job)
{
    struct health_flusher *flusher = CONTAINER_OF(job, struct health_flusher, job);

    flusher->has_failed = !feed_flush_all(flusher->feeds);
}

static void on_flushed(struct job *job)
{
    struct health_flusher *flusher = CONTAINER_OF(job, struct health_flusher, job);
    int64_t retry_ms = (time_monotonic_ms() / RETRY_MS + 1) * RETRY_MS;

    for (struct health_offer *offer; (offer = offer_of(flusher->borrowed.first));) {
        list_remove(&offer->link);
        offer->is_borrowed = false;
        offer->due_ms = flusher->has_failed ? retry_ms : 0;
        offer->on_returned(offer);
    }
    start_flush(flusher);
}

void health_flusher_init(struct health_flusher *flusher, struct job_queue *queue)
{
    *flusher = (struct health_flusher){.job = {flush, on_flushed, queue}};
    uv_timer_init(queue->loop, &flusher->timer);
}

void health_flusher_stop(struct health_flusher *flusher)
{
    flusher->is_stopping = true;
    uv_close((uv_handle_t *)&flusher->timer, NULL);
}

void health_flusher_offer(struct health_flusher *flusher, struct health_offer *offer)
{
    struct health_buffer *health = &offer->feed->health;
    int64_t now_ms = time_monotonic_ms(), period_ms = SHORTEST_PERIOD_MS;

    ASSERT_LOOP_THREAD();
    assert(!offer->is_borrowed);
    if (health->has_news)
        offer->news_ms = now_ms;
    health->has_news = false;
    if (health_buffer_is_empty(health)) {
        offer->due_ms = 0;
        return;
    }
    while (period_ms < LONGEST_PERIOD_MS && 2 * period_ms <= now_ms - offer->news_ms)
        period_ms *= 2;
    int64_t due_ms = (now_ms / period_ms + 1) * period_ms;
    offer->due_ms = offer->due_ms ? MIN(offer->due_ms, due_ms) : due_ms;
    list_append(&flusher->offered, &offer->link);
    wake_at(flusher, offer->due_ms);
}

bool health_offer_withdraw(struct health_offer *offer)
{
    ASSERT_LOOP_THREAD();
    if (!offer->is_borrowed)
        list_remove(&offer->link);
    return !offer->is_borrowed;
}

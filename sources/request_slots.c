/* sources/request_slots.c: a queue for each standing, which is served whenever a claim comes or goes. While claims
 * wait, a timer cuts short the oldest requests to targets that are not known to work. If the wait is only brief, no
 * request is cut short. */
#include "sources/request_slots.h"

#include "core/memory.h"
#include "core/threads.h"
#include "core/times.h"

#define TIMER_EVERY_MS 20
/* A request needs a few turns of the loop to get its answer. So the timer must have fired this often too, or a stall of
 * the daemon's own would cut the request short. */
#define LEAST_TIMER_TICKS 5

static struct slot_claim *claim_of(struct list_link *link)
{
    return link ? CONTAINER_OF(link, struct slot_claim, link) : NULL;
}

/* Targets that are not known to work always get this many slots, or else working targets that fill all slots would
 * starve them. */
static size_t guaranteed_share(const struct request_slots *slots)
{
    return slots->limit / 8;
}

/* Returns the claim whose turn it is, if there are slots for it. No claim overtakes it, so that a large claim is not
 * starved by small ones. */
static struct slot_claim *next_claim(const struct request_slots *slots)
{
    struct slot_claim *working = claim_of(slots->waiting[STANDING_WORKING].first);
    struct slot_claim *untried = claim_of(slots->waiting[STANDING_UNTRIED].first);
    struct slot_claim *unproven = untried ? untried : claim_of(slots->waiting[STANDING_FAILING].first);

    if (unproven && slots->unproven_count + unproven->count > slots->limit / 4 * 3)
        unproven = NULL;
    struct slot_claim *next =
        unproven && (!working || slots->unproven_count < guaranteed_share(slots)) ? unproven : working;
    return next && slots->held_count + next->count <= slots->limit ? next : NULL;
}

static void grant(struct request_slots *slots, struct slot_claim *claim)
{
    list_remove(&claim->link);
    slots->waiting_count -= claim->count;
    slots->held_count += claim->count;
    memory_count((ptrdiff_t)(claim->count * REQUEST_SLOT_BYTES));
    if (claim->standing != STANDING_WORKING) {
        slots->unproven_count += claim->count;
        claim->is_spared = claim->was_cut_short && slots->spared_count < guaranteed_share(slots);
        if (claim->is_spared)
            slots->spared_count += claim->count;
        else
            list_append(&slots->preemptible, &claim->link);
    }
    claim->state = CLAIM_HELD;
    claim->granted_ms = time_monotonic_ms();
    claim->timer_ticks = 0;
    claim->was_cut_short = false;
    claim->on_granted(claim);
}

static void grant_what_fits(struct request_slots *slots);

static void on_timer(uv_timer_t *timer)
{
    struct request_slots *slots = CONTAINER_OF(timer, struct request_slots, timer);
    int64_t now_ms = time_monotonic_ms();
    size_t wanted_count = slots->waiting_count, freed_count = 0;

    if (!slots->waiting_count)
        uv_timer_stop(timer);
    slots->is_granting = true; /* Nothing is granted meanwhile, so the list changes only as this loop changes it. */
    for (struct slot_claim *claim = claim_of(slots->preemptible.first), *next; claim; claim = next) {
        next = claim_of(claim->link.next);
        if (++claim->timer_ticks < LEAST_TIMER_TICKS || now_ms - claim->granted_ms < claim->patience_ms ||
            freed_count >= wanted_count)
            continue;
        freed_count += claim->count;
        claim->was_cut_short = true;
        claim->on_cut_short(claim);
        assert(claim->state != CLAIM_HELD);
    }
    slots->is_granting = false;
    grant_what_fits(slots);
}

static void grant_what_fits(struct request_slots *slots)
{
    ASSERT_LOOP_THREAD();
    if (slots->is_granting || slots->is_stopping) /* Whoever is granting sees what a callback has changed. */
        return;
    slots->is_granting = true;
    for (struct slot_claim *claim; (claim = next_claim(slots));)
        grant(slots, claim);
    slots->is_granting = false;
    if (slots->waiting_count && !uv_is_active((uv_handle_t *)&slots->timer))
        uv_timer_start(&slots->timer, on_timer, TIMER_EVERY_MS, TIMER_EVERY_MS);
}

void request_slots_init(struct request_slots *slots, uv_loop_t *loop, size_t limit)
{
    assert(limit >= REQUEST_SLOTS_LEAST);
    *slots = (struct request_slots){.limit = limit};
    uv_timer_init(loop, &slots->timer);
}

void request_slots_stop(struct request_slots *slots)
{
    slots->is_stopping = true;
    uv_close((uv_handle_t *)&slots->timer, NULL);
}

void request_slots_claim(struct request_slots *slots, struct slot_claim *claim, size_t count, enum standing standing)
{
    assert(claim->state == CLAIM_IDLE && count > 0 && count <= REQUEST_SLOTS_LEAST / 2);
    claim->state = CLAIM_WAITING;
    claim->standing = standing;
    claim->count = count;
    list_append(&slots->waiting[standing], &claim->link);
    slots->waiting_count += count;
    grant_what_fits(slots);
}

/* Takes a claim out of its list, and out of the counts of targets that are not known to work. */
static void unlist(struct request_slots *slots, struct slot_claim *claim)
{
    list_remove(&claim->link);
    if (claim->state != CLAIM_HELD || claim->standing == STANDING_WORKING)
        return;
    slots->unproven_count -= claim->count;
    slots->spared_count -= claim->is_spared ? claim->count : 0;
}

void request_slots_promote(struct request_slots *slots, struct slot_claim *claim)
{
    if (claim->state == CLAIM_IDLE || claim->standing == STANDING_WORKING)
        return;
    unlist(slots, claim);
    claim->standing = STANDING_WORKING;
    if (claim->state == CLAIM_WAITING)
        list_append(&slots->waiting[STANDING_WORKING], &claim->link);
    grant_what_fits(slots);
}

void request_slots_note_ended(struct slot_claim *claim)
{
    assert(claim->state == CLAIM_HELD);
    list_remove(&claim->link);
}

void request_slots_release(struct request_slots *slots, struct slot_claim *claim)
{
    unlist(slots, claim);
    if (claim->state == CLAIM_WAITING)
        slots->waiting_count -= claim->count;
    if (claim->state == CLAIM_HELD) {
        slots->held_count -= claim->count;
        memory_count(-(ptrdiff_t)(claim->count * REQUEST_SLOT_BYTES));
    }
    claim->state = CLAIM_IDLE;
    grant_what_fits(slots);
}

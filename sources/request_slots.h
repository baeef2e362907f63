/* sources/request_slots.h: bounds the requests to targets that are in flight, and decides whose turn it is. A request
 * holds a slot from before it is made until it fails or its reply is stored, because that is how long it needs memory
 * and file descriptors. Use it on the loop thread only.
 *
 * Targets that work go first. The others may hold three quarters of the slots, and while anyone waits, a request of
 * theirs that gets no prompt answer is cut short. So targets that hang cannot hold up those that work, nor those that
 * have yet to be tried. An eighth of the slots is for requests that were cut short last time. These get their whole
 * timeout, so a target that is only slow can still prove that it works. */
#pragma once

#include <stdbool.h>
#include <uv.h>

#include "core/bytes.h"
#include "core/list.h"

/* This is about what libcurl takes for one request. Each slot that is held takes this much of the memory budget. */
#define REQUEST_SLOT_BYTES (48 * KIB)
/* There are at least this many slots, so that the largest claim fits. */
#define REQUEST_SLOTS_LEAST ((size_t)16)

/* What is known of a target, in the order in which they are served. */
enum standing { STANDING_WORKING, STANDING_UNTRIED, STANDING_FAILING, STANDING_COUNT };

/* A claim to the slots for some requests that are made together. Its owner sets the first three members, and keeps it
 * in place from request_slots_claim() until request_slots_release(). */
struct slot_claim {
    /* The owner must make its requests. This may be called from any function of this header. */
    void (*on_granted)(struct slot_claim *claim);
    /* The owner must end its requests as failures, and release the claim before it returns. */
    void (*on_cut_short)(struct slot_claim *claim);
    int64_t patience_ms; /* It is not cut short until it has held its slots for this long. */

    enum { CLAIM_IDLE, CLAIM_WAITING, CLAIM_HELD } state;
    enum standing standing;
    size_t count;
    int64_t granted_ms;  /* This is by the monotonic clock. */
    int64_t timer_ticks; /* The timer has fired this often since the claim was granted. */
    bool was_cut_short;  /* Its latest requests were cut short. */
    bool is_spared;      /* Its target is not known to work, but it gets its whole timeout. */
    struct list_link link;
};

struct request_slots {
    size_t limit, held_count, waiting_count;
    size_t unproven_count; /* This many slots are held for targets that are not known to work. */
    size_t spared_count;   /* This many of those are held by claims that are spared. */
    struct list waiting[STANDING_COUNT];
    struct list preemptible; /* These claims are held, and may be cut short. The oldest is first. */
    uv_timer_t timer;
    bool is_granting, is_stopping;
};

/* `slots` must outlive the loop. */
void request_slots_init(struct request_slots *slots, uv_loop_t *loop, size_t limit);
/* Grants nothing more. Claims must still be released. */
void request_slots_stop(struct request_slots *slots);

/* Asks for `count` slots. `claim` must be idle. */
void request_slots_claim(struct request_slots *slots, struct slot_claim *claim, size_t count, enum standing standing);
/* Says that the claim's target has turned out to work. It accepts a claim in any state. */
void request_slots_promote(struct request_slots *slots, struct slot_claim *claim);
/* Says that the claim's requests have ended, so there is nothing left to cut short. */
void request_slots_note_ended(struct slot_claim *claim);
/* Gives the slots back, or stops waiting for them. It accepts a claim in any state. */
void request_slots_release(struct request_slots *slots, struct slot_claim *claim);

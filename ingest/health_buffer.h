/* ingest/health_buffer.h: holds a feed's gaps and its target's state until a commit stores them. So a database that
 * cannot be written for a while still gets them in the end. The buffer also logs them. It serves one thread at a
 * time. */
#pragma once

#include "storage/health.h"

/* Once the buffer has this many gaps, a new one is merged into any that has the same reason. */
#define HEALTH_BUFFER_MAX_GAPS 64

struct health_buffer_entry {
    struct gap gap;
    bool made_row; /* The last write stored it as a new row, and did not just extend an old one. */
};

struct health_buffer {
    const struct origin *origin;
    /* This is the target's URL or path. With NULL there is no target, and gaps are logged at once. */
    const char *source;
    struct arena arena; /* It owns the entries and their texts. */
    ARRAY(struct health_buffer_entry) entries;

    const char *_Atomic state;                           /* Any thread may read this and `last_success_ms`. */
    char last_error[sizeof((struct error *)0)->message]; /* It is empty if there is none. */
    _Atomic int64_t last_success_ms;
    bool status_is_unwritten; /* One of those three has changed since the last commit. */
    bool storage_is_failing;  /* The last commit failed, and its input was not the cause. */

    /* The buffer has something that is worth committing soon: a change of state, or the first gap of a reason since the
     * last success. The code that schedules the commits clears this. */
    bool has_news;
    uint64_t known_reasons; /* Bit i stands for gap_reasons[i]. */
};

/* Borrows its arguments. */
void health_buffer_init(struct health_buffer *health, const struct origin *origin, const char *source);
/* Drops the gaps that have not been committed. */
void health_buffer_release(struct health_buffer *health);

/* Copies the gap's detail and subject, and fills in its service and instance. Its event and reason must be
 * constants. */
void health_buffer_add_gap(struct health_buffer *health, struct gap gap);
/* Logs a change of state. `state` is one of the TARGET_ constants. `last_error` is copied, and may be NULL. */
void health_buffer_set_state(struct health_buffer *health, const char *state, const char *last_error);
void health_buffer_set_success(struct health_buffer *health, int64_t time_ms);

/* Appends the uncommitted gaps to `gaps`. The copies live in `arena`, so they can outlive the buffer and its origin. */
void health_buffer_copy_gaps(const struct health_buffer *health, struct arena *arena, gap_array *gaps);

bool health_buffer_is_empty(const struct health_buffer *health);
/* Call this in a store task. The buffer keeps all that it has, as the transaction may still fail. */
void health_buffer_write(struct health_buffer *health, struct store *store);
/* Call this once that task is over. If `failure` is NULL, the task was committed, and the buffer is emptied. */
void health_buffer_end_commit(struct health_buffer *health, const struct error *failure);

/* ingest/health_buffer.h: a source's gaps and state, held until a commit takes them, so that a database that cannot be
 * written for a while still ends up with them. It also logs them. One thread at a time. */
#pragma once

#include "storage/health.h"

/* Past this, a gap is merged into one with the same reason. */
#define HEALTH_BUFFER_MAX_GAPS 64

struct health_buffer_entry {
    struct gap gap;
    bool made_row;
};

struct health_buffer {
    const struct origin *origin;
    const char *source; /* NULL for an import: that is no target, and its user hears of every gap at once. */
    struct arena arena;
    ARRAY(struct health_buffer_entry) entries;

    const char *_Atomic state;                           /* Any thread may read this, and the last success. */
    char last_error[sizeof((struct error *)0)->message]; /* Empty for none. */
    _Atomic int64_t last_success_ms;
    bool status_is_unwritten;
    bool storage_is_failing;
};

/* Borrows its arguments. */
void health_buffer_init(struct health_buffer *health, const struct origin *origin, const char *source);
void health_buffer_release(struct health_buffer *health);

/* Copies `gap`, and fills in its service and instance. */
void health_buffer_add_gap(struct health_buffer *health, struct gap gap);
/* `last_error` may be NULL. */
void health_buffer_set_state(struct health_buffer *health, const char *state, const char *last_error);
void health_buffer_set_success(struct health_buffer *health, int64_t time_ms);

/* Adds those that it holds to `gaps`, to outlive it and its origin. */
void health_buffer_copy_gaps(const struct health_buffer *health, struct arena *arena, gap_array *gaps);

bool health_buffer_is_empty(const struct health_buffer *health);
/* In a store task. */
void health_buffer_write(struct health_buffer *health, struct store *store);
/* Once that task is over. `failure` is NULL if it was committed. */
void health_buffer_settle(struct health_buffer *health, const struct error *failure);

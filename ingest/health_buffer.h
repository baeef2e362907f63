/* ingest/health_buffer.h: a source's gaps and state, held until a commit takes them, so that a database that cannot be
 * written for a while still ends up with them. It also logs them. One thread at a time. */
#pragma once

#include "storage/health.h"

/* Past this, a gap is merged into one with the same reason. */
#define JOURNAL_MAX_GAPS 64

struct journal_entry {
    struct gap gap;
    bool made_row;
};

struct journal {
    const struct origin *origin;
    const char *source; /* NULL for an import: that is no target, and its user hears of every gap at once. */
    struct arena arena;
    ARRAY(struct journal_entry) entries;

    const char *_Atomic state;                           /* Any thread may read this, and the last success. */
    char last_error[sizeof((struct error *)0)->message]; /* Empty for none. */
    _Atomic int64_t last_success_ms;
    bool status_is_unwritten;
    bool storage_is_failing;
};

/* Borrows its arguments. */
void journal_init(struct journal *journal, const struct origin *origin, const char *source);
void journal_release(struct journal *journal);

/* Copies `gap`, and fills in its service and instance. */
void journal_add_gap(struct journal *journal, struct gap gap);
/* `last_error` may be NULL. */
void journal_set_state(struct journal *journal, const char *state, const char *last_error);
void journal_set_success(struct journal *journal, int64_t time_ms);

/* Adds those that it holds to `gaps`, to outlive it and its origin. */
void journal_copy_gaps(const struct journal *journal, struct arena *arena, gap_array *gaps);

bool journal_is_empty(const struct journal *journal);
/* In a store task. */
void journal_write(struct journal *journal, struct store *store);
/* Once that task is over. `failure` is NULL if it was committed. */
void journal_settle(struct journal *journal, const struct error *failure);

/* storage/trusted_clock.h: the time that retention and sealing count from. A system clock that has jumped 40 days ahead
 * must not delete all history, and nothing tells such a jump from a correction, or from a long stop of the daemon.
 *
 * So the trusted time follows the system clock, but after a jump it catches up at only twice the speed of real time.
 * It is kept in the database, so that a jump across a restart is held back too. An operator can end the wait. */
#pragma once

#include "core/sqlite.h"
#include "storage/writer.h"

/* Start with all zeros. One thread at a time may use it. */
struct trusted_clock {
    _Atomic int64_t lag_ms; /* The trusted time is this far behind the system clock. Any thread may read this. */

    int64_t trusted_ms;            /* It is 0 until the stored time has been read. */
    int64_t wall_ms, monotonic_ms; /* These are the latest readings of the two clocks. */
    int64_t behind_ms;             /* For this long, the system clock has been behind the trusted time. */
    int64_t sync_due_ms;           /* By the monotonic clock, the stored time is next read then. */
    int64_t stored_ms;             /* The database was last known to have this time. */
    bool has_warned;               /* The log says that retention is held back. */

    /* The system clock has jumped by `offset_ms` in all, since it showed `jumped_at_ms`. */
    int64_t offset_ms, jumped_at_ms;
    struct time_range unrecorded; /* The gap of the latest jump has this span, if `has_unrecorded`. */
    char detail[160];
    bool has_unrecorded;
};

/* Returns the time to give to maintenance, which is never after the system clock's. It is 0 while the database cannot
 * be read. The daemon calls this about once a second. It blocks, logs jumps, and records them as gaps. */
int64_t trusted_clock_read(struct trusted_clock *clock, struct writer *writer);

/* The history that retention would have deleted if it trusted the system clock. */
struct held_back {
    int64_t trusted_ms; /* This is the stored time, or 0 if there is none. */
    int64_t hour_count;
    struct time_range span;
};

/* Compares the stored time with `now_ms`. Failures are recorded in `db`. */
struct held_back trusted_clock_find_held_back(struct database *db, int64_t retention_ms, int64_t now_ms);
/* Does the same in a store task, with the store's retention and the present time. */
struct held_back store_find_held_back(struct store *store);
/* Says what is held back and how to confirm it, in `arena`. */
const char *held_back_describe(const struct held_back *held_back, const char *path, struct arena *arena);
/* This store task makes the system clock's time the trusted one, and fills `held_back` with what that releases. */
bool trusted_clock_confirm(struct store *store, void *held_back, struct error *err);
/* Until a daemon has used the file, the trusted time is that of the latest import. Failures are recorded in `db`. */
void trusted_clock_note_import(struct database *db);

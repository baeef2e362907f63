/* storage/maintenance.h: keeps a database within its policy, for `run` and `compact`. It seals, thins and deletes
 * segments, removes rows that nothing needs, checks blocks for damage, and salvages a corrupt file.
 *
 * Calls block, and one thread at a time may make them. Each does a small amount of work in whole transactions, so the
 * process may be killed at any point. */
#pragma once

#include "core/backoff.h"
#include "storage/watermarks.h"
#include "storage/writer.h"

typedef ARRAY(int64_t) segment_id_array;

/* Start with the first four members set, and the rest zero. The writer and the path are borrowed. */
struct maintenance {
    struct writer *writer; /* Its store must be the exclusive one. */
    const char *database;  /* This is the path of the store's file. */
    /* Tells whether the input behind a watermark could be read again, in which case the watermark must stay. */
    bool (*source_exists)(const struct expired_watermark *watermark);
    /* `compact` sets this. Recently written segments get no grace period, and every free page is given back. */
    bool is_thorough;

    /* The caller may read these counts of segments. The members after them are private. */
    size_t sealed_count, thinned_count, dropped_count;

    struct arena arena;
    /* Damage has kept these segments from being read, or even from being deleted. Unless `is_thorough`, they are tried
     * again each hour. */
    segment_id_array unreadable, undeletable;
    int64_t expired_ms; /* Segments up to this time have been deleted, for their age or to free space. */
    bool needs_pruning, has_thinned, has_dropped_for_space;
    /* The two periodic scans each have a time when they are next due, and the id that they have reached, or 0. */
    int64_t sweep_due_ms, watermark_cursor;
    int64_t check_due_ms, block_cursor;
    /* These are the earliest times for a salvage and for cleaning up, by the monotonic clock. */
    int64_t salvage_due_ms, clean_up_due_ms;
    struct backoff salvage_backoff; /* Only its wait is used, because the wall clock may jump. */
    bool has_failed_to_salvage;
};

/* Does the most urgent piece of work. Ages are counted from `now_ms`. Sets `has_more` to false if nothing is due, or if
 * it fails. */
bool maintenance_run_once(struct maintenance *maintenance, int64_t now_ms, bool *has_more, struct error *err);
void maintenance_release(struct maintenance *maintenance);

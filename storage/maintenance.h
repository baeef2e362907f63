/* storage/maintenance.h: seals, deletes and tidies, one small step at a time, for `run` and `compact`. Calls block.
 * Each step is a transaction, so it may be killed at any point. */
#pragma once

#include "storage/retention.h"
#include "storage/watermarks.h"
#include "storage/writer.h"

/* Start with the first four members set. The writer's store is a keeper. */
struct maintenance {
    struct writer *writer;
    const char *database;
    /* Tells whether the input behind a watermark could be read again, in which case the watermark must stay. */
    bool (*source_exists)(const struct expired_watermark *watermark);
    bool is_thorough; /* It waits for nothing to grow cold, and gives back the last free page. */

    size_t sealed_count, dropped_count;

    struct arena arena;
    id_list failed;   /* Segments that could not be sealed or dropped. They are tried again each hour. */
    int64_t spent_ms; /* What ended by then has gone, by age or for room. */
    bool needs_pruning, has_dropped_for_room;
    int64_t sweep_due_ms, mark_cursor;
    int64_t check_due_ms, block_cursor;
};

/* Sets `has_more` unless there is nothing to do for now. */
bool maintenance_run_once(struct maintenance *maintenance, int64_t now_ms, bool *has_more, struct error *err);
void maintenance_release(struct maintenance *maintenance);

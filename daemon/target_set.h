/* daemon/target_set.h: the targets that run, as reloads and discovery change them. Loop thread only. */
#pragma once

#include "sources/source.h"

struct running_target {
    struct source *source;
    const struct target_config *target;
    struct config_snapshot *snapshot; /* It owns `target`. */
    bool is_retiring;                 /* It has been stopped, and has work in hand. */
    bool is_replaced;                 /* By one with other settings. */
    struct running_target *next;
};

struct target_set {
    struct source_context *context;
    struct running_target *first;
    size_t count; /* Without those that retire. */

    /* What brings the `targets` view up to date, and frees those that have retired. */
    struct job job;
    uv_timer_t timer;
    bool has_changed, is_stopping, rows_are_written;
    struct running_target *retired; /* The job's, as is the rest. */
    struct arena arena, gap_arena;
    target_status_array rows;
    gap_array left_gaps; /* Of targets that retired while nothing could be stored. */
};

/* It must outlive the loop. */
void target_set_init(struct target_set *set, struct source_context *context);
/* Makes the targets of `lists` those that run. One whose settings are as they were is not touched. Of several with
 * one identity, the first counts. */
void target_set_update(struct target_set *set, const struct target_list *const *lists, size_t list_count);
void target_set_stop(struct target_set *set);
/* After the loop has ended. Accepts one that is all zeros. */
void target_set_release(struct target_set *set);

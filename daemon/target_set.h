/* daemon/target_set.h: the targets that are running, as reloads and discovery change them. It owns their sources, and
 * keeps the `targets` view of the database in step. Use it on the loop thread only. */
#pragma once

#include "sources/source.h"

struct running_target {
    struct source *source;
    const struct target_config *target;
    struct config_snapshot *snapshot; /* It owns `target`. */
    bool is_retiring;                 /* Its source has been stopped, but may still have a job. */
    bool is_replaced;                 /* It retires because the same target was started with other settings. */
    struct running_target *next;
};

struct target_set {
    struct source_context *context;
    struct running_target *first;
    size_t count; /* This leaves out the targets that are retiring. */
    uv_timer_t timer;
    bool has_changed; /* The `targets` view is out of date. */
    bool is_stopping;

    /* This job updates the view and destroys retired sources. While it is busy, the members after it belong to it. */
    struct job job;
    struct running_target *retired; /* These are idle, and have left the main list. */
    target_status_array rows;       /* The view should have these rows. They live in `arena`. */
    bool rows_are_written;
    gap_array unstored_gaps; /* Retired targets could not store these. They live in `gap_arena`. */
    struct arena arena, gap_arena;
};

/* The set must outlive the loop. */
void target_set_init(struct target_set *set, struct source_context *context);
/* Starts and stops sources so that exactly the targets of `lists` run. A target whose settings have not changed is not
 * touched. If several targets have the same identity, the first one counts. Those beyond CONFIG_MAX_TARGETS are left
 * out, and `excess_counts` receives how many of them each list has. */
void target_set_update(struct target_set *set, const struct target_list *const *lists, size_t list_count,
                       size_t *excess_counts);
void target_set_stop(struct target_set *set);
/* Commits what the targets still hold, and frees them. It blocks, and is for after the loop has ended. Accepts a set
 * that is all zeros. */
void target_set_release(struct target_set *set);

#include "daemon/target_set.h"

#include <stdlib.h>

#include "core/log.h"

#define SETTLE_MS 50
#define MAX_LEFT_GAPS 4096

struct wanted_target {
    uint64_t identity;
    const struct target_config *target;
    struct config_snapshot *snapshot;
    bool is_running;
};

struct listed_row {
    uint64_t identity;
    const struct target_status *status;
    bool is_stored;
};

static bool write_left_gaps(struct store *store, void *context, struct error *err)
{
    const struct target_set *set = context;

    for (size_t i = 0; i < set->left_gaps.count; i++)
        store_add_gap(store, &set->left_gaps.items[i]);
    return true;
}

static void drop_left_gaps(struct target_set *set)
{
    arena_release(&set->gap_arena);
    set->left_gaps = (gap_array){0};
}

static bool write_rows(struct store *store, void *context, struct error *err)
{
    struct target_set *set = context;
    target_status_array stored = store_find_targets(store, &set->arena);
    TABLE(struct listed_row) listed = {0};

    for (const struct target_status *row = set->rows.items; row < set->rows.items + set->rows.count; row++) {
        uint64_t identity = target_identity(row->service, row->instance, row->source);
        uint32_t id = table_intern(&set->arena, &listed, &identity);
        if (id != NO_ID && !listed.items[id].status)
            listed.items[id].status = row;
    }
    for (size_t i = 0; i < stored.count && !set->arena.failure; i++) {
        const struct target_status *row = &stored.items[i];
        uint64_t identity = target_identity(row->service, row->instance, row->source);
        uint32_t id = table_find(&listed, &identity);
        if (id != NO_ID && strcmp(listed.items[id].status->source, row->source) == 0)
            listed.items[id].is_stored = true;
        else
            store_delete_target(store, row);
    }
    for (size_t i = 0; i < listed.count; i++)
        if (!listed.items[i].is_stored)
            store_put_target(store, listed.items[i].status);
    return arena_check(&set->arena, err) && write_left_gaps(store, set, err);
}

static void finish_target(struct target_set *set, struct running_target *running)
{
    struct feed *feed = &running->source->feed;

    if (running->is_replaced && running->target->type->loses_data_if_idle && feed->health.last_success_ms)
        health_buffer_add_gap(&feed->health,
                              (struct gap){feed->health.last_success_ms, time_now_ms(), .reason = GAP_NOT_RUNNING,
                                           .count = 1, .detail = "its settings changed, so it was started anew"});
    feed_flush(feed);
    if (set->left_gaps.count < MAX_LEFT_GAPS)
        health_buffer_copy_gaps(&feed->health, &set->gap_arena, &set->left_gaps);
    running->target->type->destroy(running->source);
}

static void free_targets(struct running_target *first)
{
    for (struct running_target *next; first; first = next) {
        next = first->next;
        config_snapshot_unref(first->snapshot);
        free(first);
    }
}

static void run_job(struct job *job)
{
    struct target_set *set = CONTAINER_OF(job, struct target_set, job);
    struct error ignored;

    for (struct running_target *running = set->retired; running; running = running->next)
        finish_target(set, running);
    set->rows_are_written = writer_run(&set->context->pipeline.writer, write_rows, set, &ignored);
    if (set->rows_are_written)
        drop_left_gaps(set);
}

static void on_timer(uv_timer_t *timer);

static void on_job_done(struct job *job)
{
    struct target_set *set = CONTAINER_OF(job, struct target_set, job);

    free_targets(set->retired);
    set->retired = NULL;
    arena_release(&set->arena);
    set->rows = (target_status_array){0};
    set->has_changed |= !set->rows_are_written;
    if (!set->is_stopping)
        uv_timer_start(&set->timer, on_timer, set->rows_are_written ? SETTLE_MS : SECOND_MS, 0);
}

/* A source's handles have closed by the time that this sees it idle. */
static void on_timer(uv_timer_t *timer)
{
    struct target_set *set = CONTAINER_OF(timer, struct target_set, timer);
    bool has_retiring = false;

    if (set->job.is_busy)
        return;
    for (struct running_target **link = &set->first, *running; (running = *link);) {
        if (running->is_retiring && running->target->type->is_idle(running->source)) {
            *link = running->next;
            running->next = set->retired;
            set->retired = running;
        } else {
            has_retiring |= running->is_retiring;
            link = &running->next;
        }
    }
    if (!set->has_changed && !set->retired) {
        if (has_retiring)
            uv_timer_start(timer, on_timer, SETTLE_MS, 0);
        return;
    }
    for (const struct running_target *running = set->first; running; running = running->next) {
        const struct target_config *target = running->target;
        array_add(
            &set->arena, &set->rows,
            (struct target_status){target->origin.service, target->origin.instance, target->source, TARGET_STARTING});
    }
    set->has_changed = false;
    jobs_start(&set->job);
}

void target_set_init(struct target_set *set, struct source_context *context)
{
    *set = (struct target_set){context, .job = {run_job, on_job_done, &context->control_jobs}};
    uv_timer_init(context->loop, &set->timer);
}

static void start_target(struct target_set *set, const struct wanted_target *wanted, int64_t delay_ms)
{
    const struct target_config *target = wanted->target;
    struct running_target *running = malloc(sizeof *running);
    struct source *source = running ? target->type->start(set->context, target, delay_ms) : NULL;

    if (!source) {
        log_error("target %s (%s): out of memory", target->origin.service, target->source);
        free(running);
        return;
    }
    *running = (struct running_target){source, target, config_snapshot_ref(wanted->snapshot), .next = set->first};
    set->first = running;
    set->count++;
}

static void retire(struct target_set *set, struct running_target *running)
{
    if (running->is_retiring)
        return;
    running->is_retiring = true;
    running->target->type->stop(running->source);
    set->count--;
}

void target_set_update(struct target_set *set, const struct target_list *const *lists, size_t list_count)
{
    struct arena arena = {0};
    TABLE(struct wanted_target) wanted = {0};
    int64_t starting = 0, position = 0;

    for (size_t i = 0; i < list_count; i++) {
        for (size_t j = 0; j < lists[i]->all.count && wanted.count < CONFIG_MAX_TARGETS; j++) {
            const struct target_config *target = &lists[i]->all.items[j];
            uint64_t identity = target->identity;
            uint32_t id = table_intern(&arena, &wanted, &identity);
            if (id != NO_ID && !wanted.items[id].target)
                wanted.items[id] = (struct wanted_target){identity, target, lists[i]->snapshot};
        }
    }
    for (struct running_target *running = set->first; running && !arena.failure; running = running->next) {
        uint64_t identity = running->target->identity;
        uint32_t id = running->is_retiring ? NO_ID : table_find(&wanted, &identity);
        if (id != NO_ID && wanted.items[id].target->fingerprint == running->target->fingerprint) {
            wanted.items[id].is_running = true;
            continue;
        }
        running->is_replaced |= id != NO_ID;
        retire(set, running);
    }
    /* Those that are asked over HTTP are spread across their interval. */
    for (size_t i = 0; i < wanted.count; i++)
        starting += !wanted.items[i].is_running && wanted.items[i].target->type->is_staggered;
    for (size_t i = 0; i < wanted.count && !arena.failure; i++) {
        const struct target_config *target = wanted.items[i].target;
        if (!wanted.items[i].is_running)
            start_target(set, &wanted.items[i],
                         target->type->is_staggered ? target->interval_ms * position++ / MAX(starting, 1) : 0);
    }
    arena_release(&arena);
    set->has_changed = true;
    uv_timer_start(&set->timer, on_timer, SETTLE_MS, 0);
}

void target_set_stop(struct target_set *set)
{
    set->is_stopping = true;
    uv_close((uv_handle_t *)&set->timer, NULL);
    for (struct running_target *running = set->first; running; running = running->next)
        retire(set, running);
}

void target_set_release(struct target_set *set)
{
    struct error ignored;

    for (struct running_target *running = set->first; running; running = running->next)
        finish_target(set, running);
    free_targets(set->first);
    if (set->left_gaps.count)
        writer_run(&set->context->pipeline.writer, write_left_gaps, set, &ignored);
    drop_left_gaps(set);
}

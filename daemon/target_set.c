/* daemon/target_set.c: a target's identity says which target it is, and its fingerprint sums up its settings. An update
 * compares both, stops the sources that are gone or changed, and starts the new ones at once.
 *
 * A stopped source cannot be freed at once, so a target goes through these states:
 *
 *     running --stop--> retiring --the timer finds it idle--> retired --the job has committed its health--> freed
 *
 * The same job writes the rows of the `targets` view. If that fails, it is tried again each second. */
#include "daemon/target_set.h"

#include <stdlib.h>

#include "core/log.h"
#include "core/threads.h"
#include "sources/discovery/target_copy.h"

/* The job starts this long after a change, so that changes which come together cost one commit. */
#define SETTLE_MS 50
#define MAX_UNSTORED_GAPS 4096

/* This and the next struct are entries of tables whose key is the identity. */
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

static bool write_unstored_gaps(struct store *store, void *context, struct error *err)
{
    const struct target_set *set = context;

    for (size_t i = 0; i < set->unstored_gaps.count; i++)
        store_add_gap(store, &set->unstored_gaps.items[i]);
    return true;
}

static void drop_unstored_gaps(struct target_set *set)
{
    arena_release(&set->gap_arena);
    set->unstored_gaps = (gap_array){0};
}

/* Deletes the rows of targets that are gone, and adds rows for new ones. A row that stays keeps its state. */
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
    return arena_check(&set->arena, err) && write_unstored_gaps(store, set, err);
}

static void add_last_gaps(struct running_target *running)
{
    struct feed *feed = &running->source->feed;

    assert(running->is_retiring);
    int64_t now_ms = time_now_ms();
    if (running->target->type->finish)
        running->target->type->finish(running->source, now_ms);
    /* The gaps of a target that is down now reach up to this moment. */
    int64_t last_try_ms = strcmp(feed->health.state, TARGET_DOWN) == 0 ? now_ms : feed->health.last_success_ms;
    if (running->is_replaced && running->target->type->loses_data_if_idle && last_try_ms)
        health_buffer_add_gap(&feed->health, (struct gap){last_try_ms, now_ms, .reason = GAP_NOT_RUNNING, .count = 1,
                                                          .detail = "its settings changed, so it was started anew"});
}

/* Commits the health buffers of a list of stopped targets, keeps any gaps that could not be stored, and destroys their
 * sources. One transaction serves them all, so that 10,000 targets do not hold up a stop. */
static void finish_targets(struct target_set *set, struct running_target *first)
{
    ASSERT_MAY_BLOCK();
    for (struct running_target *running = first; running; running = running->next) {
        add_last_gaps(running);
        running->source->feed.next_to_flush = running->next ? &running->next->source->feed : NULL;
    }
    feed_flush_all(first ? &first->source->feed : NULL);
    for (struct running_target *running = first; running; running = running->next) {
        if (set->unstored_gaps.count < MAX_UNSTORED_GAPS)
            health_buffer_copy_gaps(&running->source->feed.health, &set->gap_arena, &set->unstored_gaps);
        running->target->type->destroy(running->source);
    }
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

    finish_targets(set, set->retired);
    set->rows_are_written = writer_run(&set->context->pipeline.writer, write_rows, set, &ignored);
    if (set->rows_are_written)
        drop_unstored_gaps(set);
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

/* Moves the retiring targets that are idle to `set->retired`. Returns whether any others are still retiring. */
static bool collect_retired(struct target_set *set)
{
    struct running_target **link = &set->first;
    bool has_retiring = false;

    while (*link) {
        struct running_target *running = *link;
        if (running->is_retiring && running->target->type->is_idle(running->source)) {
            *link = running->next;
            running->next = set->retired;
            set->retired = running;
        } else {
            has_retiring |= running->is_retiring;
            link = &running->next;
        }
    }
    return has_retiring;
}

/* The timer fires on a later turn of the loop than the one that stopped a source, so its handles have closed. */
static void on_timer(uv_timer_t *timer)
{
    struct target_set *set = CONTAINER_OF(timer, struct target_set, timer);

    if (set->job.is_busy) /* on_job_done() starts the timer again. */
        return;
    assert(!set->retired && !set->rows.count);
    bool has_retiring = collect_retired(set);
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
    struct config_snapshot *snapshot = target_retain(&target, wanted->snapshot);
    struct running_target *running = snapshot ? malloc(sizeof *running) : NULL;
    struct source *source = running ? target->type->start(set->context, target, delay_ms) : NULL;

    if (!source) {
        log_error("target %s (%s): out of memory", target->origin.service, target->source);
        config_snapshot_unref(snapshot);
        free(running);
        return;
    }
    *running = (struct running_target){source, target, snapshot, .next = set->first};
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

/* Returns a step that is coprime to `count`, so that it visits each of `count` places once, and that puts successive
 * places far apart. Neighbours in a list tend to fail together, and would otherwise all want request slots at the same
 * moment. */
static int64_t scattering_step(int64_t count)
{
    for (int64_t step = count * 618 / 1000 + 1;; step++) { /* The golden ratio scatters best. */
        int64_t divisor = step;
        for (int64_t rest = count, next; rest; rest = next) {
            next = divisor % rest;
            divisor = rest;
        }
        if (divisor == 1)
            return step;
    }
}

void target_set_update(struct target_set *set, const struct target_list *const *lists, size_t list_count,
                       size_t *excess_counts)
{
    struct arena arena = {0};
    TABLE(struct wanted_target) wanted = {0};
    int64_t staggered_count = 0, position = 0;

    ASSERT_LOOP_THREAD();
    for (size_t i = 0; i < list_count; i++) {
        excess_counts[i] = 0;
        for (size_t j = 0; j < lists[i]->all.count; j++) {
            const struct target_config *target = &lists[i]->all.items[j];
            uint64_t identity = target->identity;
            if (wanted.count == CONFIG_MAX_TARGETS) {
                excess_counts[i] += table_find(&wanted, &identity) == NO_ID;
                continue;
            }
            uint32_t id = table_intern(&arena, &wanted, &identity);
            if (id != NO_ID && !wanted.items[id].target)
                wanted.items[id] = (struct wanted_target){identity, target, lists[i]->snapshot};
        }
    }
    /* If memory has run out, the table is incomplete, so nothing is stopped or started. */
    for (struct running_target *running = set->first; running && !arena.failure; running = running->next) {
        uint64_t identity = running->target->identity;
        uint32_t id = running->is_retiring ? NO_ID : table_find(&wanted, &identity);
        if (id != NO_ID && wanted.items[id].target->fingerprint == running->target->fingerprint) {
            wanted.items[id].is_running = true;
            continue;
        }
        running->is_replaced |=
            id != NO_ID && process_id_equal(wanted.items[id].target->process, running->target->process);
        retire(set, running);
    }
    /* The first collections of the new staggered targets are spread evenly across their interval. */
    for (size_t i = 0; i < wanted.count; i++)
        if (!wanted.items[i].is_running && wanted.items[i].target->type->is_staggered)
            staggered_count++;
    int64_t place_count = MAX(staggered_count, 1), step = scattering_step(place_count);
    for (size_t i = 0; i < wanted.count && !arena.failure; i++) {
        const struct target_config *target = wanted.items[i].target;
        int64_t delay_ms = 0;
        if (wanted.items[i].is_running)
            continue;
        if (target->type->is_staggered)
            delay_ms = target->interval_ms * (position++ * step % place_count) / place_count;
        start_target(set, &wanted.items[i], delay_ms);
    }
    arena_release(&arena);
    set->has_changed = true;
    uv_timer_start(&set->timer, on_timer, SETTLE_MS, 0);
}

void target_set_stop(struct target_set *set)
{
    ASSERT_LOOP_THREAD();
    assert(!set->is_stopping);
    set->is_stopping = true;
    uv_close((uv_handle_t *)&set->timer, NULL);
    for (struct running_target *running = set->first; running; running = running->next)
        retire(set, running);
}

void target_set_release(struct target_set *set)
{
    struct error ignored;

    assert(!set->job.is_busy && !set->count);
    finish_targets(set, set->first);
    free_targets(set->first);
    if (set->unstored_gaps.count)
        writer_run(&set->context->pipeline.writer, write_unstored_gaps, set, &ignored);
    drop_unstored_gaps(set);
}

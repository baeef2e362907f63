#include "storage/maintenance.h"

#include "core/log.h"
#include "storage/sealing.h"

#define SWEEP_EVERY_MS HOUR_MS
#define SPENT_MARKS_START 0
#define CHECK_EVERY_MS DAY_MS
#define VACUUM_FROM_PAGES 16
/* A backlog of old data comes piece by piece, and is better sealed in one. */
#define LONGEST_GRACE_MS (30 * SECOND_MS)
#define GRACE_DIVISOR 200

struct step {
    struct maintenance *maintenance;
    int64_t now_ms;
    struct duty duty;
    struct seal seal;
    struct error damage;
    bool has_worked;
};

static int64_t grace_ms(const struct maintenance *maintenance, const struct storage_policy *policy)
{
    return maintenance->is_thorough
               ? 0
               : MIN(MIN(policy->seal_after_ms, policy->retention_ms) / GRACE_DIVISOR, LONGEST_GRACE_MS);
}

/* All that is left when no segment is due, but for the watermarks. */
static bool tidy(struct store *store, struct step *step, struct error *err)
{
    struct maintenance *maintenance = step->maintenance;

    if (step->duty.is_for_room &&
        maintenance->spent_ms < step->now_ms - MINUTE_MS) { /* Only gaps and watermarks are left. */
        maintenance->spent_ms = step->now_ms;
        maintenance->sweep_due_ms = 0;
        maintenance->needs_pruning = true;
    }
    step->has_worked = maintenance->needs_pruning;
    if (maintenance->needs_pruning)
        store_prune(store, step->now_ms, maintenance->spent_ms);
    maintenance->needs_pruning = false;
    step->has_worked = step->has_worked || store_vacuum_step(store, maintenance->is_thorough ? 1 : VACUUM_FROM_PAGES);
    if (step->has_worked || step->now_ms < maintenance->check_due_ms)
        return true;

    bool ok = store_check_next_block(store, &maintenance->block_cursor, err);
    step->has_worked = maintenance->block_cursor;
    if (!maintenance->block_cursor)
        maintenance->check_due_ms = step->now_ms + CHECK_EVERY_MS;
    return ok;
}

static bool begin_step(struct store *store, void *context, struct error *err)
{
    struct step *step = context;
    struct maintenance *maintenance = step->maintenance;
    struct maintenance_rules rules = {store_policy(store), step->now_ms, .failed = &maintenance->failed};

    if (!store_has_room_in_log(store, err))
        return false;
    rules.grace_ms = grace_ms(maintenance, &rules.policy);
    int64_t expired_ms = rules.policy.retention_ms ? (step->now_ms - rules.policy.retention_ms) / HOUR_MS * HOUR_MS : 0;
    maintenance->needs_pruning |= expired_ms > maintenance->spent_ms;
    maintenance->spent_ms = MAX(maintenance->spent_ms, expired_ms);

    store_shrink_cache(store);
    step->duty = store_find_duty(store, &rules, &step->seal.arena);
    if (step->duty.kind == DUTY_DROP)
        store_drop_segment(store, &step->duty.segment);
    return step->duty.kind != DUTY_NONE || tidy(store, step, err);
}

static bool finish_seal(struct store *store, void *context, struct error *err)
{
    return store_has_room_in_log(store, err) && store_finish_seal(store, &((struct step *)context)->seal, err);
}

static bool note_damage(struct store *store, void *context, struct error *err)
{
    const struct step *step = context;

    store_note_damage(store, &step->duty.segment, &step->damage);
    return true;
}

static void count_duty(struct maintenance *maintenance, const struct duty *duty)
{
    int64_t end_ms = duty->segment.hour_end * SECOND_MS;

    maintenance->needs_pruning = true;
    maintenance->sealed_count += duty->kind == DUTY_SEAL;
    if (duty->kind != DUTY_DROP)
        return;
    maintenance->dropped_count++;
    if (duty->is_for_room && !maintenance->has_dropped_for_room)
        log_warning("database %s: it has reached max_size, so the oldest hours are deleted before their time",
                    maintenance->database);
    maintenance->has_dropped_for_room |= duty->is_for_room;
    maintenance->spent_ms = MAX(maintenance->spent_ms, end_ms);
}

static bool do_duty(struct step *step, struct error *err)
{
    struct maintenance *maintenance = step->maintenance;
    bool ok = writer_run(maintenance->writer, begin_step, step, err);

    step->seal.segment = step->duty.segment;
    if (ok && step->duty.kind == DUTY_SEAL)
        ok = seal_prepare(&step->seal, maintenance->database, err) &&
             writer_run(maintenance->writer, finish_seal, step, err);
    if (step->duty.kind == DUTY_NONE)
        return ok;
    step->has_worked = true;
    if (ok)
        count_duty(maintenance, &step->duty);
    if (ok || err->kind != ERROR_DAMAGE)
        return ok;
    step->damage = *err;
    array_add(&maintenance->arena, &maintenance->failed, step->duty.segment.id);
    return writer_run(maintenance->writer, note_damage, step, err);
}

struct sweep {
    int64_t until_ms, after;
    struct arena arena;
    expired_watermark_array marks;
};

static bool find_marks(struct store *store, void *context, struct error *err)
{
    struct sweep *sweep = context;

    sweep->marks = store_find_expired_watermarks(store, sweep->until_ms, sweep->after, &sweep->arena);
    return arena_check(&sweep->arena, err);
}

static bool delete_marks(struct store *store, void *context, struct error *err)
{
    const struct sweep *sweep = context;

    for (size_t i = 0; i < sweep->marks.count; i++)
        store_delete_expired_watermark(store, &sweep->marks.items[i]);
    return true;
}

/* The files are looked at between two tasks, as one on a dead mount must not hold the writer. */
static bool sweep_watermarks(struct maintenance *maintenance, int64_t until_ms, int64_t *cursor, struct error *err)
{
    struct sweep sweep = {until_ms, *cursor == SPENT_MARKS_START ? INT64_MIN : *cursor};
    bool ok = writer_run(maintenance->writer, find_marks, &sweep, err);
    size_t gone = 0;

    *cursor = ok && sweep.marks.count ? sweep.marks.items[sweep.marks.count - 1].id : SPENT_MARKS_START;
    for (size_t i = 0; ok && i < sweep.marks.count; i++)
        if (!maintenance->source_exists(&sweep.marks.items[i]))
            sweep.marks.items[gone++] = sweep.marks.items[i];
    sweep.marks.count = gone;
    ok = ok && (!gone || writer_run(maintenance->writer, delete_marks, &sweep, err));
    arena_release(&sweep.arena);
    return ok;
}

static bool sweep(struct maintenance *maintenance, int64_t now_ms, struct error *err)
{
    if (!sweep_watermarks(maintenance, maintenance->spent_ms, &maintenance->mark_cursor, err))
        return false;
    if (maintenance->mark_cursor == SPENT_MARKS_START) {
        maintenance->sweep_due_ms = now_ms + SWEEP_EVERY_MS;
        maintenance->needs_pruning = true;
        maintenance->failed.count = maintenance->is_thorough ? maintenance->failed.count : 0;
    }
    return true;
}

bool maintenance_run_once(struct maintenance *maintenance, int64_t now_ms, bool *has_more, struct error *err)
{
    struct step step = {maintenance, now_ms};
    bool ok = do_duty(&step, err);

    arena_release(&step.seal.arena);
    bool sweeps = ok && !step.has_worked && now_ms >= maintenance->sweep_due_ms;
    ok = sweeps ? sweep(maintenance, now_ms, err) : ok;
    *has_more = ok && (step.has_worked || sweeps);
    return ok;
}

void maintenance_release(struct maintenance *maintenance)
{
    arena_release(&maintenance->arena);
}

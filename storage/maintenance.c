#include "storage/maintenance.h"

#include "core/log.h"
#include "ingest/expired_watermarks.h"
#include "storage/sealing.h"

#define SWEEP_EVERY_MS HOUR_MS
#define CHECK_EVERY_MS DAY_MS
#define VACUUM_FROM_PAGES 16
/* A backlog of old data comes piece by piece, and is better sealed in one. */
#define LONGEST_GRACE_MS (30 * SECOND_MS)
#define GRACE_DIVISOR 200

struct step {
    struct upkeep *upkeep;
    int64_t now_ms;
    struct duty duty;
    struct seal seal;
    struct error damage;
    bool has_worked;
};

static int64_t grace_ms(const struct upkeep *upkeep, const struct storage_policy *policy)
{
    return upkeep->is_thorough
               ? 0
               : MIN(MIN(policy->seal_after_ms, policy->retention_ms) / GRACE_DIVISOR, LONGEST_GRACE_MS);
}

/* All that is left when no segment is due, but for the watermarks. */
static bool tidy(struct store *store, struct step *step, struct error *err)
{
    struct upkeep *upkeep = step->upkeep;

    if (step->duty.is_for_room &&
        upkeep->spent_ms < step->now_ms - MINUTE_MS) { /* Only gaps and watermarks are left. */
        upkeep->spent_ms = step->now_ms;
        upkeep->sweep_due_ms = 0;
        upkeep->needs_pruning = true;
    }
    step->has_worked = upkeep->needs_pruning;
    if (upkeep->needs_pruning)
        store_prune(store, step->now_ms, upkeep->spent_ms);
    upkeep->needs_pruning = false;
    step->has_worked = step->has_worked || store_vacuum_step(store, upkeep->is_thorough ? 1 : VACUUM_FROM_PAGES);
    if (step->has_worked || step->now_ms < upkeep->check_due_ms)
        return true;

    bool ok = store_check_next_block(store, &upkeep->block_cursor, err);
    step->has_worked = upkeep->block_cursor;
    if (!upkeep->block_cursor)
        upkeep->check_due_ms = step->now_ms + CHECK_EVERY_MS;
    return ok;
}

static bool begin_step(struct store *store, void *context, struct error *err)
{
    struct step *step = context;
    struct upkeep *upkeep = step->upkeep;
    struct upkeep_rules rules = {store_policy(store), step->now_ms, .failed = &upkeep->failed};

    if (!store_has_room_in_log(store, err))
        return false;
    rules.grace_ms = grace_ms(upkeep, &rules.policy);
    int64_t expired_ms = rules.policy.retention_ms ? (step->now_ms - rules.policy.retention_ms) / HOUR_MS * HOUR_MS : 0;
    upkeep->needs_pruning |= expired_ms > upkeep->spent_ms;
    upkeep->spent_ms = MAX(upkeep->spent_ms, expired_ms);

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

static void count_duty(struct upkeep *upkeep, const struct duty *duty)
{
    int64_t end_ms = duty->segment.hour_end * SECOND_MS;

    upkeep->needs_pruning = true;
    upkeep->sealed_count += duty->kind == DUTY_SEAL;
    if (duty->kind != DUTY_DROP)
        return;
    upkeep->dropped_count++;
    if (duty->is_for_room && !upkeep->has_dropped_for_room)
        log_warning("database %s: it has reached max_size, so the oldest hours are deleted before their time",
                    upkeep->database);
    upkeep->has_dropped_for_room |= duty->is_for_room;
    upkeep->spent_ms = MAX(upkeep->spent_ms, end_ms);
}

static bool do_duty(struct step *step, struct error *err)
{
    struct upkeep *upkeep = step->upkeep;
    bool ok = writer_run(upkeep->writer, begin_step, step, err);

    step->seal.segment = step->duty.segment;
    if (ok && step->duty.kind == DUTY_SEAL)
        ok = seal_prepare(&step->seal, upkeep->database, err) && writer_run(upkeep->writer, finish_seal, step, err);
    if (step->duty.kind == DUTY_NONE)
        return ok;
    step->has_worked = true;
    if (ok)
        count_duty(upkeep, &step->duty);
    if (ok || err->kind != ERROR_DAMAGE)
        return ok;
    step->damage = *err;
    array_add(&upkeep->arena, &upkeep->failed, step->duty.segment.id);
    return writer_run(upkeep->writer, note_damage, step, err);
}

static bool sweep(struct upkeep *upkeep, int64_t now_ms, struct error *err)
{
    if (!spent_marks_sweep(upkeep->writer, upkeep->spent_ms, &upkeep->mark_cursor, err))
        return false;
    if (upkeep->mark_cursor == SPENT_MARKS_START) {
        upkeep->sweep_due_ms = now_ms + SWEEP_EVERY_MS;
        upkeep->needs_pruning = true;
        upkeep->failed.count = upkeep->is_thorough ? upkeep->failed.count : 0;
    }
    return true;
}

bool upkeep_step(struct upkeep *upkeep, int64_t now_ms, bool *has_more, struct error *err)
{
    struct step step = {upkeep, now_ms};
    bool ok = do_duty(&step, err);

    arena_release(&step.seal.arena);
    bool sweeps = ok && !step.has_worked && now_ms >= upkeep->sweep_due_ms;
    ok = sweeps ? sweep(upkeep, now_ms, err) : ok;
    *has_more = ok && (step.has_worked || sweeps);
    return ok;
}

void upkeep_release(struct upkeep *upkeep)
{
    arena_release(&upkeep->arena);
}

/* storage/maintenance.c: each call makes one pass, which does the first of these that is due:
 *
 * 0. Salvage the file, if SQLite has found it corrupt. If that is not possible, the other steps skip the damaged parts.
 * 1. Convert some segments of format 1. That frees space, so no data is thinned or deleted until it is done.
 * 2. Delete, seal or thin one hour of a service, because of its age or because the file is full.
 * 3. Prune the series, label values and gaps that no segment needs.
 * 4. Give some free pages back to the file system. If many are free, this comes before step 1.
 * 5. Verify the checksums of one block. Every block is checked at the start, and then daily.
 * 6. Sweep a batch of expired watermarks. Every one is looked at each hour.
 *
 * What is slow, such as encoding a block or looking for a file, happens between two store tasks, so that profiles can
 * be stored meanwhile. */
#include "storage/maintenance.h"

#include <stdio.h>

#include "core/log.h"
#include "storage/deletion.h"
#include "storage/internal.h"
#include "storage/salvage.h"
#include "storage/sealing.h"
#include "storage/sql.h"
#include "storage/upgrade.h"

#define SWEEP_EVERY_MS HOUR_MS
#define SWEEP_START 0 /* No watermark has this id. */
#define CHECK_EVERY_MS DAY_MS
#define FIRST_SALVAGE_WAIT_MS SECOND_MS
#define LONGEST_SALVAGE_WAIT_MS HOUR_MS
#define VACUUM_FROM_BYTES (64 * KIB)
#define VACUUM_MAX_BYTES (4 * MIB)

/* SQLite searches its list of free pages for each page that it gives back, which takes minutes once a gigabyte is
 * free. So this much is given back before anything else frees more. */
#define VACUUM_FIRST_BYTES (16 * MIB)

/* A backlog of old data arrives bit by bit, and is better sealed as one segment. So a segment that has just been
 * written to is left alone for a grace period, which is a small fraction of the policy's times. */
#define GRACE_DIVISOR 200
#define LONGEST_GRACE_MS (30 * SECOND_MS)

enum action { ACTION_NONE, ACTION_SEAL, ACTION_THIN, ACTION_DROP };

/* The state of one call of maintenance_run_once(), which its store tasks share. */
struct pass {
    struct maintenance *maintenance;
    int64_t now_ms;
    enum action action;
    int64_t until_ms;    /* This is the time of the rule that has chosen the action. */
    bool is_for_space;   /* The action is taken because the file is full, and not because of the segment's age. */
    struct seal seal;    /* Its segment is the one that the action applies to, whichever action that is. */
    struct error damage; /* This says why the action has failed, if the segment is damaged. */
    bool has_worked;
};

/* A rule says that the segments whose hour has ended by `until_ms` get `action`. */
struct rule {
    bool applies;
    enum action action;
    bool is_for_space;
    int64_t until_ms;
};

static int64_t grace_ms(const struct maintenance *maintenance, const struct storage_policy *policy)
{
    if (maintenance->is_thorough)
        return 0;

    int64_t age_ms = policy->retention_ms ? MIN(policy->seal_after_ms, policy->retention_ms) : policy->seal_after_ms;
    return MIN(age_ms / GRACE_DIVISOR, LONGEST_GRACE_MS);
}

/* Returns whether a segment that `rule` selects is left alone for now. */
static bool is_exempt(const struct store *store, const struct maintenance *maintenance, const struct rule *rule,
                      int64_t id)
{
    const segment_id_array *failed = rule->action == ACTION_DROP ? &maintenance->undeletable : &maintenance->unreadable;

    for (size_t i = 0; i < failed->count; i++)
        if (failed->items[i] == id)
            return true;
    return !rule->is_for_space &&
           segment_cache_was_used_within(&store->segments, id, grace_ms(maintenance, &store->policy));
}

/* Selects the segments of a rule, oldest first. To free space, it takes the largest service first, and seals a closed
 * segment whatever its hour. */
static sqlite3_stmt *query_segments(struct database *db, const struct rule *rule)
{
    static const char *const states[] = {[ACTION_SEAL] = "open", [ACTION_THIN] = "sealed", [ACTION_DROP] = NULL};

    if (rule->is_for_space)
        return DB_QUERY(db, sql_find_segments_for_space, TIME(":until", rule->until_ms),
                        TEXT(":state", states[rule->action]),
                        TEXT(":any_time_state", rule->action == ACTION_SEAL ? "closed" : NULL));
    if (rule->action == ACTION_DROP)
        return DB_QUERY(
            db, "SELECT id, hour_end, state, service FROM _segment WHERE hour_end <= :until ORDER BY hour_end, id",
            TIME(":until", rule->until_ms));
    return DB_QUERY(db,
                    "SELECT id, hour_end, state, service FROM _segment "
                    "WHERE state IN ('open', 'closed') AND hour_end <= :until ORDER BY hour_end, id",
                    TIME(":until", rule->until_ms));
}

/* Closes the open segment of the chosen one's hour if `rule` selects it, so that all of the hour is sealed at once. */
static void close_hour(struct store *store, const struct pass *pass, const struct rule *rule)
{
    const struct segment_entry *segment = &pass->seal.segment;
    int64_t id = DB_INTEGER(
        task_db(store),
        "SELECT id FROM _segment "
        "WHERE hour_end = :hour_end AND service = :service AND state = 'open' AND hour_end <= :until",
        INTEGER(":hour_end", segment->hour_end), TEXT(":service", segment->service), TIME(":until", rule->until_ms));

    if (id && !is_exempt(store, pass->maintenance, rule, id))
        segment_close(&store->segments, task_db(store), id);
}

/* If `rule` selects a segment, this makes it the subject of the pass, and returns true. */
static bool apply_rule(struct store *store, struct pass *pass, const struct rule *rule)
{
    struct database *db = task_db(store);
    struct segment_entry *segment = &pass->seal.segment;

    for (sqlite3_stmt *row = query_segments(db, rule); db_step(db, row);) {
        if (is_exempt(store, pass->maintenance, rule, sqlite3_column_int64(row, 0)))
            continue;
        *segment = segment_entry_of(row, &pass->seal.arena);
        if (strcmp(db_text(row, 2), "summary") == 0)
            segment->is_sealed = true; /* A summary is dropped together with the blocks that it sums up. */
        sqlite3_reset(row);
        if (rule->action == ACTION_SEAL)
            close_hour(store, pass, rule);
        pass->action = rule->action;
        pass->until_ms = rule->until_ms;
        pass->is_for_space = rule->is_for_space;
        return true;
    }
    return false;
}

/* Applies the first rule that selects a segment. If none does, the action stays ACTION_NONE, and `is_for_space` says
 * whether the file is full all the same. */
static void choose_action(struct store *store, struct pass *pass)
{
    const struct storage_policy *policy = &store->policy;
    int64_t now_ms = pass->now_ms;
    bool is_full = storage_used_bytes(task_db(store)) + store->refused_bytes > policy_full_bytes(policy);
    const struct rule rules[] = {
        /* Age comes first. */
        {policy->retention_ms != 0, ACTION_DROP, false, now_ms - policy->retention_ms},
        {true, ACTION_SEAL, false, policy->seal_after_ms ? now_ms - policy->seal_after_ms : TIME_MAX_MS},
        /* To free space, what loses least is tried first, and past hours before the current one. */
        {is_full, ACTION_SEAL, true, now_ms},
        {is_full && policy->thins, ACTION_THIN, true, now_ms},
        {is_full, ACTION_DROP, true, now_ms},
        {is_full, ACTION_SEAL, true, TIME_MAX_MS},
        {is_full && policy->thins, ACTION_THIN, true, TIME_MAX_MS},
        {is_full, ACTION_DROP, true, TIME_MAX_MS},
    };

    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (rules[i].applies && apply_rule(store, pass, &rules[i]))
            return;
    store->refused_bytes = 0;
    pass->is_for_space = is_full;
}

/* A thinned day loses its hours one by one as they expire. For space, or if it is damaged, it goes whole. */
static bool drop_segment(struct store *store, struct pass *pass, struct error *err)
{
    struct segment_entry *segment = &pass->seal.segment;
    struct time_range expired = {TIME_MIN_MS, pass->until_ms / HOUR_MS * HOUR_MS};

    if (segment->is_thinned && !pass->is_for_space && segment_span(segment).to_ms > expired.to_ms) {
        if (segment_check(task_db(store), segment, err))
            return store_delete_windows(store, segment, expired, err);
        if (err->kind != ERROR_DAMAGE)
            return false;
    }
    store_drop_segment(store, segment, true);
    return true;
}

/* Deletes the series and label values that no segment needs, and the gaps up to `until_ms` whose samples are gone. */
static void prune(struct database *db, int64_t now_ms, int64_t until_ms)
{
    db_run(db, "DELETE FROM _series WHERE id NOT IN (SELECT series_id FROM _window)", NULL);
    DB_RUN(db, sql_prune_admitted_values, TIME(":now", now_ms));
    DB_RUN(db, sql_prune_gaps, TIME(":until", until_ms));
}

/* It writes as much to the log as it frees, so one call frees at most an eighth of the log's share. */
bool store_vacuum(struct store *store, int64_t least_bytes)
{
    int64_t free_pages = db_integer(task_db(store), "PRAGMA freelist_count", NULL);
    int64_t step_pages = MIN(policy_log_bytes(&store->policy) / 8, (int64_t)VACUUM_MAX_BYTES) / store->page_bytes;
    char statement[64];

    if (free_pages * store->page_bytes < least_bytes)
        return false;
    snprintf(statement, sizeof statement, "PRAGMA incremental_vacuum(%d)", (int)step_pages);
    db_execute(task_db(store), statement);
    store->log.wants_checkpoint = true;
    return db_integer(task_db(store), "PRAGMA freelist_count", NULL) < free_pages;
}

void store_record_damage(struct store *store, const struct segment_entry *segment, const struct error *damage)
{
    struct time_range hour = segment_span(segment);
    char subject[32];

    snprintf(subject, sizeof subject, "segment %lld", (long long)segment->id);
    store_add_gap(store, &(struct gap){.start_ms = hour.from_ms,
                                       .end_ms = hour.to_ms,
                                       .service = segment->service,
                                       .instance = "",
                                       .reason = GAP_DAMAGED_SEGMENT,
                                       .count = 1,
                                       .detail = damage->message,
                                       .subject = subject});
}

static void record_damage(struct store *store, const struct segment_entry *segment, const struct error *damage)
{
    store_record_damage(store, segment, damage);
    log_warning("database %s: %s", store->name, damage->message);
}

/* Checks the first block whose id is above `*cursor`, and records a gap if it is damaged. Moves the cursor to that
 * block, or to 0 if there is none. */
static bool check_next_block(struct store *store, int64_t *cursor, struct error *err)
{
    struct database *db = task_db(store);
    struct arena arena = {0};
    sqlite3_stmt *row = DB_QUERY(db,
                                 "SELECT id, hour_end, state, service FROM _segment "
                                 "WHERE id > :after AND state IN ('sealed', 'thinned') ORDER BY id LIMIT 1",
                                 INTEGER(":after", *cursor));
    struct segment_entry segment = db_step(db, row) ? segment_entry_of(row, &arena) : (struct segment_entry){0};
    bool is_valid = !segment.id || segment_check(db, &segment, err);

    *cursor = segment.id;
    if (!is_valid && err->kind == ERROR_DAMAGE)
        record_damage(store, &segment, err);
    arena_release(&arena);
    return is_valid || err->kind == ERROR_DAMAGE;
}

/* Does steps 3 to 5 of the list at the top of this file. */
static bool clean_up(struct store *store, struct pass *pass, struct error *err)
{
    struct maintenance *maintenance = pass->maintenance;

    /* If the file is full and no segment is left, gaps and watermarks are what fills it, so they all expire. */
    if (pass->is_for_space && maintenance->expired_ms < pass->now_ms - MINUTE_MS) {
        maintenance->expired_ms = pass->now_ms;
        maintenance->sweep_due_ms = 0;
        maintenance->needs_pruning = true;
    }
    if (maintenance->needs_pruning) {
        prune(task_db(store), pass->now_ms, maintenance->expired_ms);
        maintenance->needs_pruning = false;
        pass->has_worked = true;
        return true;
    }
    pass->has_worked = store_vacuum(store, maintenance->is_thorough ? 1 : VACUUM_FROM_BYTES);
    if (pass->has_worked || pass->now_ms < maintenance->check_due_ms)
        return true;

    bool ok = check_next_block(store, &maintenance->block_cursor, err);
    if (maintenance->block_cursor)
        pass->has_worked = true;
    else
        maintenance->check_due_ms = pass->now_ms + CHECK_EVERY_MS;
    return ok;
}

/* This is the first store task of a pass. It does everything but sealing and thinning, for which it only chooses the
 * segments. */
static bool begin_pass(struct store *store, void *context, struct error *err)
{
    struct pass *pass = context;
    struct maintenance *maintenance = pass->maintenance;
    int64_t retention_ms = store->policy.retention_ms;

    assert(store->is_exclusive);
    if (!store_check_log_space(store, err))
        return false;
    int64_t retained_from_ms = retention_ms ? (pass->now_ms - retention_ms) / HOUR_MS * HOUR_MS : 0;
    if (retained_from_ms > maintenance->expired_ms) {
        maintenance->expired_ms = retained_from_ms;
        maintenance->needs_pruning = true;
    }

    segment_cache_evict(&store->segments);
    bool may_clean_up = time_monotonic_ms() >= maintenance->clean_up_due_ms;
    pass->has_worked = may_clean_up && (store_vacuum(store, VACUUM_FIRST_BYTES) || store_upgrade_step(store));
    if (pass->has_worked)
        return true;
    choose_action(store, pass);
    if (pass->action == ACTION_NONE)
        return !may_clean_up || clean_up(store, pass, err);
    if (pass->action == ACTION_DROP)
        return drop_segment(store, pass, err);
    pass->seal.thins = pass->action == ACTION_THIN;
    store_begin_seal(store, &pass->seal, maintenance->unreadable.items, maintenance->unreadable.count);
    return true;
}

static bool finish_seal(struct store *store, void *context, struct error *err)
{
    struct pass *pass = context;

    return store_check_log_space(store, err) && store_finish_seal(store, &pass->seal, err);
}

static bool report_damage(struct store *store, void *context, struct error *err)
{
    const struct pass *pass = context;

    record_damage(store, &pass->seal.segment, &pass->damage);
    return true;
}

/* Updates the counts after an action has been committed. */
static void count_action(const struct pass *pass)
{
    struct maintenance *maintenance = pass->maintenance;

    if (pass->action == ACTION_SEAL) {
        maintenance->sealed_count += pass->seal.done_count;
        return;
    }
    if (pass->action == ACTION_THIN) {
        maintenance->thinned_count += pass->seal.done_count;
        if (!maintenance->has_thinned)
            log_info("database %s: it has reached max_size, so the oldest hours are thinned", maintenance->database);
        maintenance->has_thinned = true;
        return;
    }
    maintenance->dropped_count++;
    maintenance->needs_pruning = true;
    if (pass->is_for_space)
        maintenance->expired_ms = MAX(maintenance->expired_ms, segment_span(&pass->seal.segment).to_ms);
    if (pass->is_for_space && !maintenance->has_dropped_for_space) {
        log_warning("database %s: it has reached max_size, so the oldest hours are deleted before their retention ends",
                    maintenance->database);
        maintenance->has_dropped_for_space = true;
    }
}

/* Does steps 1 to 5 of the list at the top of this file. */
static bool run_pass(struct pass *pass, struct error *err)
{
    struct maintenance *maintenance = pass->maintenance;
    bool ok = writer_run(maintenance->writer, begin_pass, pass, err);

    if (pass->action == ACTION_NONE)
        return ok;
    pass->has_worked = true;
    if (ok && pass->action != ACTION_DROP)
        ok = seal_prepare(&pass->seal, maintenance->database, err) &&
             writer_run(maintenance->writer, finish_seal, pass, err);
    if (pass->seal.is_file_corrupt)
        maintenance->writer->store->is_damaged = true;
    if (ok)
        count_action(pass);
    return ok;
}

/* One batch of expired watermarks, whose ids are above `after`. */
struct sweep {
    int64_t until_ms, after;
    struct arena arena;
    expired_watermark_array watermarks;
};

static bool find_watermarks(struct store *store, void *context, struct error *err)
{
    struct sweep *sweep = context;

    sweep->watermarks = store_find_expired_watermarks(store, sweep->until_ms, sweep->after, &sweep->arena);
    return arena_check(&sweep->arena, err);
}

static bool delete_watermarks(struct store *store, void *context, struct error *err)
{
    const struct sweep *sweep = context;

    for (size_t i = 0; i < sweep->watermarks.count; i++)
        store_delete_expired_watermark(store, &sweep->watermarks.items[i]);
    return true;
}

/* Deletes those of the next batch of expired watermarks whose input is gone. The files are looked for between two
 * tasks, because one on a dead mount must not hold up the writer. */
static bool sweep_watermarks(struct maintenance *maintenance, int64_t until_ms, int64_t *cursor, struct error *err)
{
    struct sweep sweep = {until_ms, *cursor == SWEEP_START ? INT64_MIN : *cursor};
    bool ok = writer_run(maintenance->writer, find_watermarks, &sweep, err);
    size_t gone_count = 0;

    *cursor = ok && sweep.watermarks.count ? sweep.watermarks.items[sweep.watermarks.count - 1].id : SWEEP_START;
    for (size_t i = 0; ok && i < sweep.watermarks.count; i++)
        if (!maintenance->source_exists(&sweep.watermarks.items[i]))
            sweep.watermarks.items[gone_count++] = sweep.watermarks.items[i];
    sweep.watermarks.count = gone_count;
    ok = ok && (!gone_count || writer_run(maintenance->writer, delete_watermarks, &sweep, err));
    arena_release(&sweep.arena);
    return ok;
}

/* Sweeps one batch. After the last one, it schedules the next sweep, and lets damaged segments be tried again. */
static bool sweep(struct maintenance *maintenance, int64_t now_ms, struct error *err)
{
    if (!sweep_watermarks(maintenance, maintenance->expired_ms, &maintenance->watermark_cursor, err))
        return false;
    if (maintenance->watermark_cursor == SWEEP_START) {
        maintenance->sweep_due_ms = now_ms + SWEEP_EVERY_MS;
        maintenance->needs_pruning = true;
        if (!maintenance->is_thorough)
            maintenance->unreadable.count = maintenance->undeletable.count = 0;
    }
    return true;
}

static bool is_salvage_due(const struct maintenance *maintenance)
{
    return maintenance->writer->store->is_damaged && time_monotonic_ms() >= maintenance->salvage_due_ms;
}

/* Each try doubles the wait before the next, so that a disk which keeps damaging the file is not written all day. */
static void salvage(struct maintenance *maintenance)
{
    struct error err;
    bool ok = salvage_database(maintenance->writer, false, &err);

    if (!ok && !maintenance->has_failed_to_salvage)
        log_error("%s; the damaged parts stay, and other hours are deleted in their place", err.message);
    maintenance->has_failed_to_salvage = !ok;
    if (time_monotonic_ms() - maintenance->salvage_due_ms > DAY_MS)
        maintenance->salvage_backoff = (struct backoff){0};
    backoff_fail(&maintenance->salvage_backoff, FIRST_SALVAGE_WAIT_MS, LONGEST_SALVAGE_WAIT_MS);
    maintenance->salvage_due_ms = time_monotonic_ms() + maintenance->salvage_backoff.wait_ms;
    if (ok) {
        maintenance->unreadable.count = maintenance->undeletable.count = 0;
        maintenance->clean_up_due_ms = 0;
    }
}

/* Handles the damage `err` that a pass has met, and returns whether there is a way past it. Without a salvage, what
 * has failed is set aside, or it would be chosen again and block all other work. */
static bool get_past_damage(struct pass *pass, struct error *err)
{
    struct maintenance *maintenance = pass->maintenance;

    if (is_salvage_due(maintenance))
        return true;
    if (pass->action == ACTION_NONE) {
        maintenance->clean_up_due_ms = time_monotonic_ms() + SWEEP_EVERY_MS;
        return false;
    }
    pass->damage = *err;
    array_add(&maintenance->arena, &maintenance->unreadable, pass->seal.segment.id);
    if (pass->action == ACTION_DROP)
        array_add(&maintenance->arena, &maintenance->undeletable, pass->seal.segment.id);
    return writer_run(maintenance->writer, report_damage, pass, err);
}

bool maintenance_run_once(struct maintenance *maintenance, int64_t now_ms, bool *has_more, struct error *err)
{
    struct pass pass = {.maintenance = maintenance, .now_ms = now_ms};

    if (is_salvage_due(maintenance))
        salvage(maintenance);

    bool ok = run_pass(&pass, err);
    if (ok && !pass.has_worked && now_ms >= maintenance->sweep_due_ms &&
        time_monotonic_ms() >= maintenance->clean_up_due_ms) {
        ok = sweep(maintenance, now_ms, err);
        pass.has_worked = true;
    }
    if (!ok && err->kind == ERROR_DAMAGE)
        ok = get_past_damage(&pass, err);
    seal_release(&pass.seal);
    *has_more = ok && (pass.has_worked || is_salvage_due(maintenance));
    return ok;
}

void maintenance_release(struct maintenance *maintenance)
{
    arena_release(&maintenance->arena);
}

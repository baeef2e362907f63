#include "storage/retention.h"

#include <stdio.h>

#include "core/log.h"
#include "storage/internal.h"
#include "storage/usage.h"
#include "storage/window_rows.h"

#define PAGE_BYTES 4096
#define VACUUM_MAX_PAGES 1024

static bool is_spared(const struct store *store, const struct maintenance_rules *rules, int64_t id, bool is_for_room)
{
    for (size_t i = 0; i < rules->failed->count; i++)
        if (rules->failed->items[i] == id)
            return true;
    return !is_for_room && segments_was_used_within(&store->segments, id, rules->grace_ms);
}

struct duty store_find_duty(struct store *store, const struct maintenance_rules *rules, struct arena *arena)
{
    const struct storage_policy *policy = &rules->policy;
    struct database *db = &store->db;
    bool is_full = usage_used_bytes(db) + store->refused_bytes > policy_full_bytes(policy);
    /* For room, the hour under way is the last to be sealed or dropped. */
    const struct {
        bool applies;
        struct duty duty;
        int64_t until_ms;
    } steps[] = {
        {policy->retention_ms, {DUTY_DROP}, rules->now_ms - policy->retention_ms},
        {true, {DUTY_SEAL}, policy->seal_after_ms ? rules->now_ms - policy->seal_after_ms : TIME_MAX_MS},
        {is_full, {DUTY_SEAL, true}, rules->now_ms},
        {is_full, {DUTY_DROP, true}, rules->now_ms},
        {is_full, {DUTY_SEAL, true}, TIME_MAX_MS},
        {is_full, {DUTY_DROP, true}, TIME_MAX_MS},
    };

    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        struct duty duty = steps[i].duty;
        sqlite3_stmt *row =
            !steps[i].applies ? NULL
                              : DB_QUERY(db, duty.kind == DUTY_SEAL ? sql_find_plain_segments : sql_find_old_segments,
                                         TIME(":until", steps[i].until_ms), INTEGER(":takes_closed", duty.is_for_room));
        while (db_step(db, row)) {
            if (is_spared(store, rules, sqlite3_column_int64(row, 0), duty.is_for_room) &&
                (duty.kind == DUTY_SEAL || !duty.is_for_room))
                continue;
            duty.segment = segment_entry_of(row, arena);
            duty.segment.is_sealed |= strcmp(db_text(row, 2), "summary") == 0;
            sqlite3_reset(row);
            DB_RUN(db, sql_close_segment, INTEGER(":id", duty.segment.id));
            segments_forget_one(&store->segments, duty.segment.id);
            return duty;
        }
    }
    store->refused_bytes = 0;
    return (struct duty){DUTY_NONE, is_full};
}

void store_drop_segment(struct store *store, const struct segment_entry *segment)
{
    struct database *db = &store->db;
    const struct parameter hour[] = {TEXT(":service", segment->service), INTEGER(":hour_end", segment->hour_end), {0}};

    for (int64_t id = segment->id; id; id = segment->is_sealed ? db_integer(db, sql_find_sealed_part, hour) : 0) {
        outbox_drop_segment(store, segment, id);
        segment_rows_delete(db, id);
        DB_RUN(db, sql_delete_segment, INTEGER(":segment_id", id));
    }
}

void store_prune(struct store *store, int64_t now_ms, int64_t until_ms)
{
    static const char *const statements[] = {sql_prune_series, sql_prune_admitted_values, sql_prune_gaps};

    for (size_t i = 0; i < COUNT_OF(statements); i++)
        DB_RUN(&store->db, statements[i], TIME(":now", now_ms), TIME(":until", until_ms));
}

/* A step writes as much to the log as it frees. */
bool store_vacuum_step(struct store *store, int64_t least_pages)
{
    int64_t free_pages = db_integer(&store->db, "PRAGMA freelist_count", NULL);
    int64_t step_pages = MIN(policy_log_bytes(&store->policy) / 8 / PAGE_BYTES, VACUUM_MAX_PAGES);
    char statement[64];

    if (free_pages < least_pages)
        return false;
    snprintf(statement, sizeof statement, "PRAGMA incremental_vacuum(%d)", (int)step_pages);
    db_execute(&store->db, statement);
    store->wants_checkpoint = true;
    return db_integer(&store->db, "PRAGMA freelist_count", NULL) < free_pages;
}

void store_note_damage(struct store *store, const struct segment_entry *segment, const struct error *damage)
{
    char subject[32];

    snprintf(subject, sizeof subject, "segment %lld", (long long)segment->id);
    store_add_gap(store, &(struct gap){segment->hour_end * SECOND_MS - HOUR_MS, segment->hour_end * SECOND_MS,
                                       segment->service, "", NULL, GAP_DAMAGED_SEGMENT, 1, damage->message, subject});
    log_warning("database %s: %s", store->name, damage->message);
}

bool store_check_next_block(struct store *store, int64_t *cursor, struct error *err)
{
    struct arena arena = {0};
    sqlite3_stmt *row = DB_QUERY(&store->db, sql_find_next_block, INTEGER(":after", *cursor));
    struct segment_entry segment = db_step(&store->db, row) ? segment_entry_of(row, &arena) : (struct segment_entry){0};
    bool is_sound = !segment.id || segment_check(&store->db, &segment, err);

    *cursor = segment.id;
    if (!is_sound && err->kind == ERROR_DAMAGE)
        store_note_damage(store, &segment, err);
    arena_release(&arena);
    return is_sound || err->kind == ERROR_DAMAGE;
}

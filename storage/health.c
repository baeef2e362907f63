/* storage/health.c: gaps are merged as they are written, so that a long outage is one row and not one for each failed
 * request. A gap with a subject is kept unique by an index. A gap without one extends a recent gap of its kind. */
#include "storage/health.h"

#include <xxhash.h>

#include "core/text.h"
#include "storage/internal.h"
#include "storage/sql.h"

/* Details may quote a target's reply, so they are cut to this size and made printable. */
#define DETAIL_MAX_BYTES 1024

/* Returns the id of the latest gap of the same kind as `gap` that touches `range`, ends included, or 0. */
static int64_t find_gap(struct store *store, const struct gap *gap, struct time_range range)
{
    struct database *db = task_db(store);
    int64_t id = 0;

    /* A command adds too few gaps to repay the loading of the index. */
    if (store->is_daemon && !gap_index_find(&store->gap_index, db, gap, range.from_ms, &id))
        return 0;
    const struct parameter kind_and_range[] = {
        TEXT(":service", gap->service),
        TEXT(":instance", gap->instance),
        TEXT(":event", gap->event),
        TEXT(":reason", gap->reason),
        TIME(":from_time", range.from_ms),
        TIME(":to_time", range.to_ms),
        INTEGER(":id", id),
        {0},
    };
    if (id && db_integer(db, sql_confirm_gap, kind_and_range))
        return id;
    return db_integer(db, sql_find_other_gap, kind_and_range);
}

/* Each of the next three returns the id of the row that it has changed, or 0. */

static int64_t explain_outage(struct store *store, const struct gap *gap)
{
    struct gap outage = {.service = gap->service, .instance = gap->instance, .reason = GAP_UNREACHABLE};
    int64_t id = find_gap(store, &outage, (struct time_range){gap->start_ms + 1, TIME_MAX_MS});

    if (id)
        DB_RUN(task_db(store), sql_explain_outage, INTEGER(":id", id), TIME(":start_time", gap->start_ms),
               TIME(":end_time", gap->end_ms), TEXT(":detail", gap->detail));
    return id;
}

static int64_t extend_gap(struct store *store, const struct gap *gap)
{
    int64_t id = find_gap(store, gap, (struct time_range){gap->start_ms - gap->slack_ms, gap->end_ms + gap->slack_ms});

    if (id)
        DB_RUN(task_db(store), sql_extend_gap, INTEGER(":id", id), TIME(":start_time", gap->start_ms),
               TIME(":end_time", gap->end_ms), INTEGER(":count", gap->count), TEXT(":detail", gap->detail));
    return id;
}

static int64_t insert_gap(struct database *db, const struct gap *gap)
{
    bool is_inserted = DB_RUN(
        db,
        "INSERT OR IGNORE INTO _gap (start_time, end_time, service, instance, event, reason, count, detail, subject) "
        "VALUES (:start_time, :end_time, :service, :instance, :event, :reason, :count, :detail, :subject)",
        TIME(":start_time", gap->start_ms), TIME(":end_time", gap->end_ms), TEXT(":service", gap->service),
        TEXT(":instance", gap->instance), TEXT(":event", gap->event), TEXT(":reason", gap->reason),
        INTEGER(":count", gap->count), TEXT(":detail", gap->detail), TEXT(":subject", gap->subject));

    return is_inserted ? sqlite3_last_insert_rowid(db->connection) : 0;
}

/* The count is added to store_gap_count() when the transaction is committed. */
static void count_gap(struct store *store, const struct gap *gap)
{
    for (size_t i = 0; i < GAP_REASON_COUNT; i++)
        if (gap->count && strcmp(gap->reason, gap_reasons[i]) == 0)
            store->uncommitted.gap_counts[i]++;
}

bool store_add_gap(struct store *store, const struct gap *gap)
{
    struct gap row = *gap;
    char detail[DETAIL_MAX_BYTES];

    text_printable(detail, sizeof detail, bytes_of(gap->detail));
    row.detail = detail;
    row.start_ms = MIN(gap->start_ms, gap->end_ms);

    int64_t id = strcmp(gap->reason, GAP_RESTART) == 0 ? explain_outage(store, &row) : 0;
    bool is_new = id;
    if (!id && !gap->subject)
        id = extend_gap(store, &row);
    /* A gap with a count of 0 only lengthens another, and never gets a row of its own. */
    if (!id && (gap->subject || gap->count)) {
        id = insert_gap(task_db(store), &row);
        is_new = id;
    }
    if (id) {
        gap_index_note(&store->gap_index, &row, id);
        count_gap(store, gap);
    }
    return is_new;
}

void store_add_uncounted_gap(struct store *store, const struct gap *gap)
{
    struct gap row = *gap;
    char detail[DETAIL_MAX_BYTES];

    text_printable(detail, sizeof detail, bytes_of(gap->detail));
    row.detail = detail;
    insert_gap(task_db(store), &row);
}

size_t store_gap_count(const struct store *store, size_t reason)
{
    assert(reason < GAP_REASON_COUNT);
    return store->gap_counts[reason];
}

void store_withdraw_gap(struct store *store, const char *service, const char *reason, const char *subject)
{
    DB_RUN(task_db(store), "DELETE FROM _gap WHERE service = :service AND reason = :reason AND subject = :subject",
           TEXT(":service", service), TEXT(":reason", reason), TEXT(":subject", subject));
}

void store_put_target(struct store *store, const struct target_status *status)
{
    char last_error[DETAIL_MAX_BYTES];

    if (status->last_error)
        text_printable(last_error, sizeof last_error, bytes_of(status->last_error));
    DB_RUN(task_db(store),
           "INSERT INTO _target (service, instance, source, state, last_success, last_error) "
           "VALUES (:service, :instance, :source, :state, nullif(:last_success, 0), :last_error) "
           "ON CONFLICT DO UPDATE SET state = excluded.state, "
           "last_success = coalesce(excluded.last_success, last_success), last_error = excluded.last_error",
           TEXT(":service", status->service), TEXT(":instance", status->instance), TEXT(":source", status->source),
           TEXT(":state", status->state), TIME(":last_success", status->last_success_ms),
           TEXT(":last_error", status->last_error ? last_error : NULL));
}

void store_delete_target(struct store *store, const struct target_status *status)
{
    DB_RUN(task_db(store), "DELETE FROM _target WHERE service = :service AND instance = :instance AND source = :source",
           TEXT(":service", status->service), TEXT(":instance", status->instance), TEXT(":source", status->source));
}

/* While any URL of a target works, what it has counted since its last success is lost with the baseline. */
static bool has_working_url(const struct target_status *target)
{
    return strcmp(target->state, TARGET_UP) == 0 || strcmp(target->state, TARGET_DEGRADED) == 0;
}

static uint64_t instance_key(const char *service, const char *instance)
{
    return XXH3_64bits_withSeed(instance, strlen(instance), XXH3_64bits(service, strlen(service)));
}

/* The gaps are read once for all targets, because no index leads to those of one instance. */
int64_t *store_find_last_tries_ms(struct store *store, target_status_array targets, int64_t now_ms, struct arena *arena)
{
    struct database *db = task_db(store);
    int64_t *tries_ms = arena_array(arena, targets.count, sizeof *tries_ms), after_ms = now_ms;
    TABLE(struct {
        uint64_t key;
        int64_t end_ms;
    }) failing = {0};

    for (size_t i = 0; i < targets.count; i++) {
        const struct target_status *target = &targets.items[i];
        uint64_t key = instance_key(target->service, target->instance);
        if (!has_working_url(target) && table_intern(arena, &failing, &key) != NO_ID)
            after_ms = MIN(after_ms, target->last_success_ms);
    }
    sqlite3_stmt *row = DB_QUERY(db, sql_list_tries, TIME(":after", after_ms), TIME(":until", now_ms));
    while (db_step(db, row)) {
        uint64_t key = instance_key(db_text(row, 0), db_text(row, 1));
        uint32_t id = table_find(&failing, &key);
        if (id != NO_ID)
            failing.items[id].end_ms = MAX(failing.items[id].end_ms, db_time_ms(row, 2));
    }
    /* A success that a wrong clock has dated in the future tells nothing, so the newest data stands in for it. */
    int64_t newest_ms = store_find_newest_window_ms(store, now_ms);
    for (size_t i = 0; tries_ms && i < targets.count; i++) {
        const struct target_status *target = &targets.items[i];
        uint64_t key = instance_key(target->service, target->instance);
        uint32_t id = has_working_url(target) ? NO_ID : table_find(&failing, &key);
        int64_t success_ms = target->last_success_ms > now_ms && newest_ms ? newest_ms : target->last_success_ms;
        tries_ms[i] = MAX(success_ms, id == NO_ID ? 0 : failing.items[id].end_ms);
    }
    return tries_ms;
}

target_status_array health_read_targets(struct database *db, struct arena *arena)
{
    sqlite3_stmt *row = db_start(
        db, "SELECT service, instance, source, state, last_success, last_error FROM _target ORDER BY 1, 2, 3", NULL);
    target_status_array targets = {0};

    while (db_step(db, row))
        array_add(arena, &targets,
                  (struct target_status){.service = db_copy_text(row, 0, arena),
                                         .instance = db_copy_text(row, 1, arena),
                                         .source = db_copy_text(row, 2, arena),
                                         .state = db_copy_text(row, 3, arena),
                                         .last_success_ms = db_time_ms(row, 4),
                                         .last_error = db_copy_text(row, 5, arena)});
    return targets;
}

target_status_array store_find_targets(struct store *store, struct arena *arena)
{
    return health_read_targets(task_db(store), arena);
}

int64_t store_find_newest_window_ms(struct store *store, int64_t now_ms)
{
    return DB_INTEGER(
        task_db(store),
        "SELECT end_time * 1000 FROM _window WHERE end_time <= :now AND covered_ms IS NULL ORDER BY end_time DESC",
        TIME(":now", now_ms));
}

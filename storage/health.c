#include "storage/health.h"

#include "core/text.h"
#include "storage/internal.h"

#define DETAIL_MAX_BYTES 1024

bool store_add_gap(struct store *store, const struct gap *gap)
{
    char detail[DETAIL_MAX_BYTES];
    const struct parameter values[] = {
        TIME(":start_time", MIN(gap->start_ms, gap->end_ms)),
        TIME(":end_time", gap->end_ms),
        TIME(":slack", gap->slack_ms),
        TEXT(":service", gap->service),
        TEXT(":instance", gap->instance),
        TEXT(":event", gap->event),
        TEXT(":reason", gap->reason),
        INTEGER(":count", gap->count),
        TEXT(":detail", detail),
        TEXT(":subject", gap->subject),
        {0},
    };

    text_printable(detail, sizeof detail, bytes_of(gap->detail));
    bool explains = strcmp(gap->reason, GAP_RESTART) == 0 && db_run(&store->db, sql_explain_outage, values);
    bool extends = !explains && !gap->subject && (db_run(&store->db, sql_extend_gap, values) || gap->count == 0);
    bool is_new = explains || (!extends && db_run(&store->db, sql_add_gap, values));
    for (size_t i = 0; i < GAP_REASON_COUNT; i++)
        store->round_gaps[i] += (is_new || extends) && gap->count && strcmp(gap->reason, gap_reasons[i]) == 0;
    return is_new;
}

size_t store_gap_count(const struct store *store, size_t reason)
{
    return store->gap_counts[reason];
}

void store_withdraw_gap(struct store *store, const char *service, const char *reason, const char *subject)
{
    DB_RUN(&store->db, sql_withdraw_gap, TEXT(":service", service), TEXT(":reason", reason), TEXT(":subject", subject));
}

void store_fill_missed_chunk(struct store *store, const char *service, int64_t start_ms, int64_t end_ms)
{
    const struct parameter span[] = {
        TEXT(":service", service), TIME(":start_time", start_ms), TIME(":end_time", end_ms), {0}};

    if (db_run(&store->db, sql_shrink_missed_chunks, span))
        db_run(&store->db, sql_delete_filled_chunks, span);
}

static void run_for_target(struct store *store, const char *sql, const struct target_status *status)
{
    char last_error[DETAIL_MAX_BYTES];

    if (status->last_error)
        text_printable(last_error, sizeof last_error, bytes_of(status->last_error));
    DB_RUN(&store->db, sql, TEXT(":service", status->service), TEXT(":instance", status->instance),
           TEXT(":source", status->source), TEXT(":state", status->state),
           TIME(":last_success", status->last_success_ms), TEXT(":last_error", status->last_error ? last_error : NULL));
}

void store_put_target(struct store *store, const struct target_status *status)
{
    run_for_target(store, sql_put_target, status);
}

void store_delete_target(struct store *store, const struct target_status *status)
{
    run_for_target(store, sql_delete_target, status);
}

target_status_array health_read_targets(struct database *db, struct arena *arena)
{
    target_status_array targets = {0};

    for (sqlite3_stmt *row = db_start(db, sql_read_targets, NULL); db_step(db, row);)
        array_add(arena, &targets,
                  (struct target_status){db_copy_text(row, 0, arena), db_copy_text(row, 1, arena),
                                         db_copy_text(row, 2, arena), db_copy_text(row, 3, arena), db_time_ms(row, 4),
                                         db_copy_text(row, 5, arena)});
    return targets;
}

target_status_array store_find_targets(struct store *store, struct arena *arena)
{
    return health_read_targets(&store->db, arena);
}

#include "storage/outbox.h"

#include "storage/internal.h"
#include "storage/segment_reader.h"
#include "storage/sparse_tree.h"
#include "storage/window_rows.h"

#define BATCH_MAX_WINDOWS 256
#define BATCH_ENOUGH_SAMPLES 10000

void store_set_destinations(struct store *store, struct string_list names)
{
    db_run(&store->db, sql_retire_destinations, NULL);
    for (size_t i = 0; i < names.count; i++) {
        const struct parameter name[] = {TEXT(":name", names.items[i]), {0}};
        if (!db_run(&store->db, sql_revive_destination, name) && db_run(&store->db, sql_add_destination, name))
            db_run(&store->db, sql_queue_history, name);
    }
}

void store_move_cursor(struct store *store, const struct outbox_cursor *cursor)
{
    const struct parameter place[] = {INTEGER(":id", cursor->id),
                                      INTEGER(":segment_id", cursor->segment_id),
                                      INTEGER(":window", cursor->window),
                                      INTEGER(":sample", cursor->sample),
                                      {0}};

    db_run(&store->db, sql_move_cursor, place);
    db_run(&store->db, sql_delete_spent_cursor, place);
}

void outbox_note_windows(struct database *db, int64_t segment_id, size_t count)
{
    DB_RUN(db, sql_queue_windows, INTEGER(":segment_id", segment_id));
    DB_RUN(db, sql_count_windows, INTEGER(":segment_id", segment_id), INTEGER(":count", count));
}

/* The gap is dated now, as one of that hour would be deleted with it. */
void outbox_drop_segment(struct store *store, const struct segment_entry *segment, int64_t id)
{
    struct arena arena = {0};
    int64_t end_ms = segment->hour_end * SECOND_MS, now_ms = time_now_ms();

    for (sqlite3_stmt *row = DB_QUERY(&store->db, sql_find_unsent_of_segment, INTEGER(":segment_id", id));
         db_step(&store->db, row);)
        store_add_gap(
            store,
            &(struct gap){now_ms, now_ms, segment->service, "", NULL, GAP_NOT_FORWARDED, sqlite3_column_int64(row, 1),
                          arena_printf(&arena, "%s: data of %s was deleted before it could be sent", db_text(row, 0),
                                       time_range_label((struct time_range){end_ms - HOUR_MS, end_ms}).text),
                          .slack_ms = 2 * HOUR_MS});
    DB_RUN(&store->db, sql_delete_cursors, INTEGER(":segment_id", id));
    arena_release(&arena);
}

/* An open segment gains a few windows at a time, so only their stacks are read, and not its whole tree. */
static bool read_plain_windows(struct database *db, const struct outbox_cursor *cursor, struct profile *profile,
                               struct error *err)
{
    static const struct tree_size any_size = {UINT32_MAX, UINT32_MAX, UINT32_MAX, UINT32_MAX};
    sqlite3_stmt *row = DB_QUERY(db, sql_read_windows_from, INTEGER(":segment_id", cursor->segment_id),
                                 INTEGER(":first", cursor->window), INTEGER(":limit", BATCH_MAX_WINDOWS));

    while (profile->samples.count < BATCH_ENOUGH_SAMPLES && !profile->arena->failure && db_step(db, row)) {
        sqlite3_stmt *series_row = DB_QUERY(db, sql_read_series, INTEGER(":id", sqlite3_column_int64(row, 1)));
        if (!db_step(db, series_row)) {
            db_fail_damaged(db, "a window refers to a series that is missing");
            break;
        }
        struct series series = series_row_read(series_row, profile);
        window_rows_load(db, row, profile_intern_series(profile, &series), &any_size, profile);
    }
    sparse_tree_load(db, cursor->segment_id, profile);
    return db_check(db, err) && arena_check(profile->arena, err);
}

bool outbox_read(struct database *db, const char *destination, struct arena *arena, struct outbox_batch *batch,
                 struct error *err)
{
    sqlite3_stmt *row = DB_QUERY(db, sql_find_unsent, TEXT(":name", destination));

    *batch = (struct outbox_batch){0};
    if (!db_step(db, row))
        return db_check(db, err);
    struct segment_entry segment = segment_entry_of(row, arena);
    *batch = (struct outbox_batch){
        {sqlite3_column_int64(row, 4), segment.id, sqlite3_column_int64(row, 5), sqlite3_column_int64(row, 6)},
        DB_INTEGER(db, sql_count_unsent, TEXT(":name", destination)),
        segment.service,
        segment.hour_end * SECOND_MS,
        sqlite3_column_int64(row, 7),
    };
    batch->first_window = segment.is_sealed ? (size_t)batch->cursor.window : 0;
    bool ok = segment.is_sealed ? segment_read(db, &segment, SEGMENT_WHOLE, arena, &batch->profile, err)
                                : profile_init(&batch->profile, arena, NULL, err) &&
                                      read_plain_windows(db, &batch->cursor, &batch->profile, err);
    return ok && (batch->first_window < batch->profile.windows.count ||
                  error_set(err, ERROR_DAMAGE, "a segment has lost windows"));
}

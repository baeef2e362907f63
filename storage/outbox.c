/* storage/outbox.c: a cursor is a row of _unsent. It is added when a segment gains windows, in the same transaction,
 * and deleted when it reaches the segment's end. So finding work to do never scans segments that are completely
 * sent. */
#include "storage/outbox.h"

#include "storage/format_1.h"
#include "storage/internal.h"
#include "storage/segment_reader.h"
#include "storage/sql.h"

/* A batch from a plain segment has about this many samples and windows. A block is decoded anew for each batch, so its
 * batches are larger. */
#define BATCH_ROWS 10000

/* The column first_sample holds the cursor's `sample` in its low 31 bits, and its `settled` above them. The lowest bit
 * of `settled` is never set, so it is free to say that the order of samples is held. A segment is not symbolized while
 * the column is above 0. */
#define SAMPLE_BITS 31
#define ORDER_IS_HELD (INT64_C(1) << SAMPLE_BITS)

static uint32_t settled_of(int64_t first_sample)
{
    return (uint32_t)(first_sample >> SAMPLE_BITS) & ~UINT32_C(1);
}

void store_set_destinations(struct store *store, struct string_list names)
{
    struct database *db = task_db(store);

    db_run(db, "UPDATE _destination SET is_configured = 0", NULL);
    for (size_t i = 0; i < names.count; i++) {
        const struct parameter name[] = {TEXT(":name", names.items[i]), {0}};
        bool is_known = db_run(db, "UPDATE _destination SET is_configured = 1 WHERE name = :name", name);
        if (is_known)
            continue;
        db_run(db, "INSERT INTO _destination (name, is_configured) VALUES (:name, 1)", name);
        db_run(db, sql_queue_history, name);
    }
}

void store_move_cursor(struct store *store, const struct outbox_cursor *cursor)
{
    struct database *db = task_db(store);

    assert(cursor->sample < ORDER_IS_HELD && !(cursor->settled & 1));
    DB_RUN(db, "UPDATE _unsent SET first_window = :window, first_sample = :sample WHERE id = :id",
           INTEGER(":id", cursor->id), INTEGER(":window", cursor->window),
           INTEGER(":sample", cursor->sample | (int64_t)cursor->settled << SAMPLE_BITS));
    DB_RUN(db,
           "DELETE FROM _unsent "
           "WHERE id = :id AND first_window >= (SELECT window_count FROM _segment WHERE id = segment_id)",
           INTEGER(":id", cursor->id));
    DB_RUN(db, sql_extend_cursor, INTEGER(":id", cursor->id));
}

bool store_hold_sample_order(struct store *store, const struct outbox_cursor *cursor)
{
    return DB_RUN(task_db(store),
                  "UPDATE _unsent SET first_sample = first_sample | :held WHERE id = :id AND segment_id = :segment_id",
                  INTEGER(":held", ORDER_IS_HELD), INTEGER(":id", cursor->id),
                  INTEGER(":segment_id", cursor->segment_id));
}

void outbox_add_windows(struct database *db, int64_t segment_id, size_t count)
{
    DB_RUN(db, sql_queue_windows, INTEGER(":segment_id", segment_id), INTEGER(":count", count));
    DB_RUN(db, "UPDATE _segment SET window_count = window_count + :count WHERE id = :segment_id",
           INTEGER(":segment_id", segment_id), INTEGER(":count", count));
}

void outbox_record_loss(struct store *store, const struct segment_entry *segment, const char *fate)
{
    struct database *db = task_db(store);
    struct arena arena = {0};
    int64_t now_ms = time_now_ms();

    for (sqlite3_stmt *row = DB_QUERY(db, sql_find_unsent_of_segment, INTEGER(":segment_id", segment->id));
         db_step(db, row);) {
        /* The gap is dated now, because a gap in the segment's own hour would be deleted along with it. */
        struct gap gap = {
            .start_ms = now_ms,
            .end_ms = now_ms,
            .service = segment->service,
            .instance = "",
            .reason = GAP_NOT_FORWARDED,
            .count = sqlite3_column_int64(row, 1) - __builtin_popcount(settled_of(sqlite3_column_int64(row, 2))),
            .detail = arena_printf(&arena, "%s: data of %s was %s before it could be sent", db_text(row, 0),
                                   time_range_label(segment_span(segment)).text, fate),
            .slack_ms = 2 * HOUR_MS, /* Retention deletes once an hour, and those losses merge into one gap. */
        };
        store_add_gap(store, &gap);
    }
    arena_release(&arena);
}

bool outbox_has_cursor(struct database *db, int64_t segment_id)
{
    return DB_INTEGER(db, "SELECT 1 FROM _unsent WHERE segment_id = :segment_id", INTEGER(":segment_id", segment_id));
}

void outbox_renumber_cursors(struct database *db, int64_t last_id)
{
    int64_t own_last_id = db_integer(db, "DELETE FROM sqlite_sequence WHERE name = '_unsent' RETURNING seq", NULL);
    int64_t shift = MAX(last_id, own_last_id);

    DB_RUN(db, "UPDATE _unsent SET id = id + :shift", INTEGER(":shift", shift));
    DB_RUN(db, "INSERT INTO sqlite_sequence VALUES ('_unsent', :id)", INTEGER(":id", own_last_id + shift));
}

/* `end_window` is that of the cursor's row. */
static bool read_batch_profile(struct database *db, const struct segment_entry *segment, int64_t end_window,
                               struct arena *arena, struct outbox_batch *batch, struct error *err)
{
    struct segment_request request = {READ_SAMPLES, TIME_RANGE_ALL, NULL, BATCH_ROWS, (size_t)batch->cursor.window};
    struct profile *profile = &batch->profile;
    bool ok;

    if (segment->is_sealed || format_1_has_segment(db, segment->id)) {
        request.part_samples = USUAL_PART_SAMPLES;
        ok = segment_read(db, segment, &request, arena, profile, err);
    } else {
        /* An open segment gains a few windows at a time, so only their stacks are read, and not its whole tree. */
        ok = segment_read_few(db, segment, &request, arena, profile, err);
    }
    batch->may_bundle = end_window > batch->cursor.window;
    if (ok && batch->may_bundle) {
        profile->windows.count = MIN(profile->windows.count, (size_t)(end_window - batch->cursor.window));
        while (profile->samples.count &&
               profile->samples.items[profile->samples.count - 1].window >= profile->windows.count)
            profile->samples.count--;
    }
    return ok;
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
        .cursor = {.id = sqlite3_column_int64(row, 4),
                   .segment_id = segment.id,
                   .window = sqlite3_column_int64(row, 5),
                   .sample = sqlite3_column_int64(row, 6) % ORDER_IS_HELD,
                   .settled = settled_of(sqlite3_column_int64(row, 6))},
        .service = segment.service,
        .hour_end_ms = segment.hour_end * SECOND_MS,
        .window_count = sqlite3_column_int64(row, 7),
    };
    batch->backlog = DB_INTEGER(db,
                                "SELECT sum(g.window_count - u.first_window) "
                                "FROM _unsent AS u CROSS JOIN _segment AS g ON g.id = u.segment_id "
                                "WHERE u.destination_id = (SELECT id FROM _destination WHERE name = :name)",
                                TEXT(":name", destination));
    if (!read_batch_profile(db, &segment, sqlite3_column_int64(row, 8), arena, batch, err))
        return false;
    return batch->profile.windows.count > 0 || error_set(err, ERROR_DAMAGE, "a segment has lost windows");
}

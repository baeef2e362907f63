/* storage/unsymbolized.c: the queue is the column retry_ms of _segment, which segment_end_append() sets when it stores
 * a frame that needs symbols. A claim moves that time into the future, so a try that never finishes is simply
 * repeated. */
#include "storage/unsymbolized.h"

#include "storage/internal.h"
#include "storage/sql.h"

#define CLAIM_MS (10 * MINUTE_MS)

bool store_claim_unsymbolized(struct store *store, struct arena *arena, struct unsymbolized_segment *segment,
                              struct error *err)
{
    struct database *db = task_db(store);

    *segment = (struct unsymbolized_segment){.claimed_ms = time_now_ms() + CLAIM_MS};
    sqlite3_stmt *row = DB_QUERY(db, sql_claim_unsymbolized, INTEGER(":now_ms", time_now_ms()),
                                 INTEGER(":claimed_ms", segment->claimed_ms));
    if (!db_step(db, row))
        return true;
    segment->entry = segment_entry_of(row, arena);
    segment->since_ms = sqlite3_column_int64(row, 4);
    segment->instance = arena_printf(arena, "%s", db_text(row, 5));
    if (!db_check(db, err))
        return false;
    /* The claim must hold even if the segment cannot be read, or it would be first in line for ever. */
    if (!segment_read(db, &segment->entry, &(struct segment_request){READ_FRAMES}, arena, &segment->stacks, err))
        segment->entry.id = 0;
    return true;
}

struct symbolizing {
    segment_change *symbolize;
    void *context;
    bool needs_symbols; /* Some frame is still without them. */
};

static bool symbolize_part(void *context, const struct profile *stored, struct arena *arena, struct profile *symbolized,
                           struct error *err)
{
    struct symbolizing *symbolizing = context;

    if (!symbolizing->symbolize(symbolizing->context, stored, arena, symbolized, err))
        return false;
    symbolizing->needs_symbols |= call_tree_needs_symbols(&symbolized->tree, 0);
    return true;
}

bool store_symbolize_segment(struct store *store, struct unsymbolized_segment *segment, segment_change *symbolize,
                             void *context, struct error *err)
{
    struct database *db = task_db(store);
    struct arena arena = {0};
    struct symbolizing symbolizing = {symbolize, context};
    /* If the file has been replaced since the claim, the id alone may name another segment. */
    sqlite3_stmt *row = DB_QUERY(db,
                                 "SELECT id, hour_end, state, service FROM _segment WHERE id = :id AND hour_end = "
                                 ":hour_end AND service = :service",
                                 INTEGER(":id", segment->entry.id), INTEGER(":hour_end", segment->entry.hour_end),
                                 TEXT(":service", segment->entry.service));

    if (!db_step(db, row))
        return true;
    /* Symbols change the order of a window's samples, so a cursor in the middle of a window would lose its place. */
    bool is_partly_sent = DB_INTEGER(db,
                                     "SELECT 1 FROM _unsent AS u JOIN _destination AS d ON d.id = u.destination_id "
                                     "WHERE u.segment_id = :segment_id AND u.first_sample > 0 AND d.is_configured",
                                     INTEGER(":segment_id", segment->entry.id));
    if (is_partly_sent)
        return true;
    segment->entry.is_sealed = segment_entry_of(row, &arena).is_sealed; /* It may have been sealed since its claim. */
    bool ok = store_check_log_space(store, err) &&
              store_rewrite_segment(store, &segment->entry, symbolize_part, &symbolizing, err);
    if (ok && !symbolizing.needs_symbols)
        DB_RUN(db, "UPDATE _segment SET unnamed_since_ms = NULL, retry_ms = NULL WHERE id = :id",
               INTEGER(":id", segment->entry.id));
    arena_release(&arena);
    return ok;
}

void store_postpone_unsymbolized(struct store *store, const struct unsymbolized_segment *segment, int64_t retry_ms)
{
    /* If the segment has gained frames or been woken since its claim, the earlier time wins. */
    DB_RUN(task_db(store),
           "UPDATE _segment SET retry_ms = iif(retry_ms = :claimed_ms, :retry_ms, min(retry_ms, :retry_ms)) "
           "WHERE id = :id",
           INTEGER(":id", segment->entry.id), INTEGER(":claimed_ms", segment->claimed_ms),
           INTEGER(":retry_ms", retry_ms));
}

void store_wake_unsymbolized(struct store *store, int64_t since_ms)
{
    DB_RUN(task_db(store), "UPDATE _segment SET retry_ms = 0 WHERE retry_ms > 0 AND hour_end >= :since",
           TIME(":since", since_ms));
}

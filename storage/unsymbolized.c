#include "storage/unsymbolized.h"

#include "storage/internal.h"
#include "storage/sealing.h"

#define CLAIM_MS (10 * MINUTE_MS)

bool store_claim_unsymbolized(struct store *store, struct arena *arena, struct unsymbolized_segment *segment,
                              struct error *err)
{
    struct database *db = &store->db;

    *segment = (struct unsymbolized_segment){.claimed_ms = time_now_ms() + CLAIM_MS};
    sqlite3_stmt *row =
        DB_QUERY(db, sql_claim_unnamed, INTEGER(":now_ms", time_now_ms()), INTEGER(":claimed_ms", segment->claimed_ms));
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

bool store_symbolize_segment(struct store *store, struct unsymbolized_segment *segment, symbolize_function *symbolize,
                             void *context, struct error *err)
{
    struct database *db = &store->db;
    struct arena arena = {0};
    struct profile stored, named;
    sqlite3_stmt *row = DB_QUERY(db, sql_find_segment, INTEGER(":id", segment->entry.id));

    /* Names would change the order of a window's samples, and so what is left to send of it. */
    if (!db_step(db, row) || DB_INTEGER(db, sql_find_half_sent, INTEGER(":segment_id", segment->entry.id)))
        return true;
    segment->entry.is_sealed = segment_entry_of(row, &arena).is_sealed; /* It may have been sealed since its claim. */
    bool ok = store_has_room_in_log(store, err) &&
              segment_read(db, &segment->entry, SEGMENT_WHOLE, &arena, &stored, err) &&
              symbolize(context, &stored, &arena, &named, err) &&
              store_rewrite_segment(store, &segment->entry, &stored, &named, err);
    if (ok && !call_tree_needs_symbols(&named.tree, 0))
        DB_RUN(db, sql_mark_named, INTEGER(":id", segment->entry.id));
    arena_release(&arena);
    return ok;
}

void store_postpone_unsymbolized(struct store *store, const struct unsymbolized_segment *segment, int64_t retry_ms)
{
    DB_RUN(&store->db, sql_put_off_unnamed, INTEGER(":id", segment->entry.id),
           INTEGER(":claimed_ms", segment->claimed_ms), INTEGER(":retry_ms", retry_ms));
}

void store_wake_unsymbolized(struct store *store, int64_t since_ms)
{
    DB_RUN(&store->db, sql_wake_unnamed, TIME(":since", since_ms));
}

#include "storage/unnamed.h"

#include "core/naming.h"
#include "storage/internal.h"
#include "storage/window_rows.h"

#define CLAIM_MS (10 * MINUTE_MS)

bool store_claim_unnamed(struct store *store, struct arena *arena, struct unnamed_segment *segment, struct error *err)
{
    struct database *db = &store->db;

    *segment = (struct unnamed_segment){.claimed_ms = time_now_ms() + CLAIM_MS};
    sqlite3_stmt *row =
        DB_QUERY(db, sql_claim_unnamed, INTEGER(":now_ms", time_now_ms()), INTEGER(":claimed_ms", segment->claimed_ms));
    if (!db_step(db, row))
        return true;
    segment->id = sqlite3_column_int64(row, 0);
    segment->service = arena_printf(arena, "%s", db_text(row, 1));
    segment->since_ms = sqlite3_column_int64(row, 2);
    segment->instance = arena_printf(arena, "%s", db_text(row, 3));
    if (!db_check(db, err) || !profile_init(&segment->stacks, arena, NULL, err))
        return false;
    /* The claim must hold even if the segment cannot be read, or it would be first in line for ever. */
    tree_rows_load(db, segment->id, &segment->stacks.tree);
    if (!db_check(db, err) || !arena_check(arena, err))
        segment->id = 0;
    return true;
}

static void replace_rows(struct store *store, struct unnamed_segment *segment, const struct profile *named)
{
    struct database *db = &store->db;
    sqlite3_stmt *row = db_start(db, sql_take_segment_id, NULL);
    int64_t new_id = db_step(db, row) ? sqlite3_column_int64(row, 0) : 0;

    segments_forget_one(&store->segments, segment->id);
    segment_rows_delete(db, segment->id);
    DB_RUN(db, sql_renumber_segment, INTEGER(":id", segment->id), INTEGER(":new_id", new_id));
    segment->id = new_id;
    segment_rows_save(db, new_id, named);
    if (!tree_is_improvable(&named->tree, 0))
        DB_RUN(db, sql_mark_named, INTEGER(":id", new_id));
}

bool store_name_segment(struct store *store, struct unnamed_segment *segment, const struct symbols *symbols,
                        size_t limit_bytes, struct error *err)
{
    struct arena stored_arena = {.limit_bytes = limit_bytes}, named_arena = {.limit_bytes = limit_bytes};
    struct profile stored, named;
    bool ok = profile_init(&stored, &stored_arena, NULL, err) &&
              segment_rows_load(&store->db, segment->id, &stored, err) &&
              naming_apply(symbols, &stored, 0, 0, &named_arena, &named, err);

    if (ok && named.windows.count)
        replace_rows(store, segment, &named);
    ok = ok && arena_check(&named_arena, err);
    arena_release(&stored_arena);
    arena_release(&named_arena);
    return ok;
}

void store_put_off_unnamed(struct store *store, const struct unnamed_segment *segment, int64_t retry_ms)
{
    DB_RUN(&store->db, sql_put_off_unnamed, INTEGER(":id", segment->id), INTEGER(":claimed_ms", segment->claimed_ms),
           INTEGER(":retry_ms", retry_ms));
}

void store_wake_unnamed(struct store *store, const char *service, int64_t since_ms)
{
    DB_RUN(&store->db, sql_wake_unnamed, TEXT(":service", service), TIME(":since", since_ms));
}

#include "storage/watermarks.h"

#include "storage/internal.h"

#define SPENT_MARKS_AT_ONCE 1024

static struct chunk_watermark read_mark(struct database *db, sqlite3_stmt *row, struct arena *arena)
{
    if (!db_step(db, row))
        return (struct chunk_watermark){0};
    return (struct chunk_watermark){
        .start_ns = sqlite3_column_int64(row, 0),
        .start_ticks = sqlite3_column_int64(row, 1),
        .end_ns = sqlite3_column_int64(row, 2),
        .bytes = (uint64_t)sqlite3_column_int64(row, 3),
        .hash = (uint64_t)sqlite3_column_int64(row, 4),
        .finished = sqlite3_column_int(row, 5),
        .from_jdk = sqlite3_column_int(row, 6),
        .carry = db_copy_text(row, 7, arena),
        .source = db_copy_text(row, 8, arena),
        .path = db_copy_text(row, 9, arena),
        .offset = (uint64_t)sqlite3_column_int64(row, 10),
        .last_window_ms = db_time_ms(row, 11),
    };
}

struct chunk_watermark store_find_chunk(struct store *store, const char *service, int64_t start_ns, int64_t start_ticks,
                                        struct arena *arena)
{
    sqlite3_stmt *row = DB_QUERY(&store->db, sql_find_chunk, TEXT(":service", service), INTEGER(":start_ns", start_ns),
                                 INTEGER(":start_ticks", start_ticks));

    return read_mark(&store->db, row, arena);
}

struct chunk_watermark store_find_previous_chunk(struct store *store, const char *service, int64_t start_ns,
                                                 int64_t start_ticks, int64_t ticks_per_second, struct arena *arena)
{
    sqlite3_stmt *row =
        DB_QUERY(&store->db, sql_find_previous_chunk, TEXT(":service", service), INTEGER(":start_ns", start_ns),
                 INTEGER(":start_ticks", start_ticks), REAL(":ns_per_tick", 1e9 / (double)ticks_per_second));

    return read_mark(&store->db, row, arena);
}

int64_t store_find_next_chunk_ns(struct store *store, const char *service, int64_t start_ns, int64_t start_ticks,
                                 int64_t ticks_per_second)
{
    return DB_INTEGER(&store->db, sql_find_next_chunk, TEXT(":service", service), INTEGER(":start_ns", start_ns),
                      INTEGER(":start_ticks", start_ticks), REAL(":ns_per_tick", 1e9 / (double)ticks_per_second));
}

chunk_watermark_array store_find_unfinished_chunks(struct store *store, const char *service, const char *source,
                                                   struct arena *arena)
{
    sqlite3_stmt *row =
        DB_QUERY(&store->db, sql_find_unfinished_chunks, TEXT(":service", service), TEXT(":source", source));
    chunk_watermark_array marks = {0};

    for (struct chunk_watermark mark; (mark = read_mark(&store->db, row, arena)).bytes;)
        array_add(arena, &marks, mark);
    return marks;
}

void store_put_chunk(struct store *store, const char *service, const struct chunk_watermark *mark)
{
    DB_RUN(&store->db, sql_put_chunk, TEXT(":service", service), INTEGER(":start_ns", mark->start_ns),
           INTEGER(":start_ticks", mark->start_ticks), INTEGER(":end_ns", mark->end_ns), INTEGER(":bytes", mark->bytes),
           INTEGER(":hash", mark->hash), INTEGER(":finished", mark->finished), INTEGER(":from_jdk", mark->from_jdk),
           TEXT(":carry", mark->carry), TEXT(":source", mark->source), TEXT(":path", mark->path),
           INTEGER(":offset", mark->offset), TIME(":end_time", mark->last_window_ms));
}

bool store_claim_content(struct store *store, const char *service, const struct content_watermark *mark)
{
    return DB_RUN(&store->db, sql_add_content, TEXT(":service", service), TEXT(":hash", mark->hash),
                  TEXT(":kind", kind_names[mark->kind]), TIME(":end_time", mark->end_ms), TEXT(":path", mark->path),
                  INTEGER(":modified_ms", mark->modified_ms));
}

expired_watermark_array store_find_expired_watermarks(struct store *store, int64_t until_ms, int64_t after,
                                                      struct arena *arena)
{
    sqlite3_stmt *row = DB_QUERY(&store->db, sql_find_spent_marks, TIME(":until", until_ms), INTEGER(":after", after),
                                 INTEGER(":limit", SPENT_MARKS_AT_ONCE));
    expired_watermark_array marks = {0};

    while (db_step(&store->db, row))
        array_add(arena, &marks,
                  (struct expired_watermark){.id = sqlite3_column_int64(row, 0),
                                             .path = arena_printf(arena, "%s", db_text(row, 1)),
                                             .is_chunk = sqlite3_column_int64(row, 0) > 0,
                                             .offset = sqlite3_column_int64(row, 2),
                                             .start_ns = sqlite3_column_int64(row, 3),
                                             .start_ticks = sqlite3_column_int64(row, 4),
                                             .modified_ms = sqlite3_column_int64(row, 3),
                                             .is_latest_of_target = sqlite3_column_int(row, 5)});
    return marks;
}

void store_delete_expired_watermark(struct store *store, const struct expired_watermark *mark)
{
    DB_RUN(&store->db, mark->is_chunk ? sql_delete_chunk : sql_delete_content, INTEGER(":id", mark->id));
}

/* storage/watermarks.c: converts watermarks to and from rows of _chunk, _content and _recent_push. The logic, such as
 * how chunks of one JVM are recognized, is in the queries of storage/sql/watermarks.sql. */
#include "storage/watermarks.h"

#include "storage/internal.h"
#include "storage/sql.h"

#define EXPIRED_WATERMARKS_PER_QUERY 1024
#define LOST_CHUNKS_SUBJECT "watermarks"

/* Steps to the next row and reads it. At the end, this returns a watermark whose `bytes` is 0. */
static struct chunk_watermark read_chunk_watermark(struct database *db, sqlite3_stmt *row, struct arena *arena)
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

void store_note_lost_chunks(struct store *store)
{
    /* If the clock has been set back, some stored chunks are dated in the future. One that is days ahead is ignored,
     * or no recording would be read until then. */
    int64_t newest_ms = DB_INTEGER(task_db(store),
                                   "SELECT 1000 * max(end_time) FROM _window "
                                   "WHERE end_time BETWEEN :now AND :limit "
                                   "AND (start_time > :now OR covered_ms IS NOT NULL)",
                                   TIME(":now", time_now_ms()), TIME(":limit", time_now_ms() + DAY_MS));

    DB_RUN(task_db(store), "DELETE FROM _gap WHERE subject = :subject", TEXT(":subject", LOST_CHUNKS_SUBJECT));
    store_add_gap(store, &(struct gap){.start_ms = time_now_ms(),
                                       .end_ms = MAX(time_now_ms(), newest_ms),
                                       .service = GAP_ALL_SERVICES,
                                       .instance = "",
                                       .reason = GAP_DATABASE_DAMAGED,
                                       .count = 1,
                                       .detail = "watermarks are lost, so chunks that began earlier are not read again",
                                       .subject = LOST_CHUNKS_SUBJECT});
}

bool has_noted_lost_chunks(struct database *db)
{
    return DB_INTEGER(db,
                      "SELECT 1 FROM _gap INDEXED BY _gap_subject "
                      "WHERE service = :service AND reason = :reason AND subject = :subject",
                      TEXT(":service", GAP_ALL_SERVICES), TEXT(":reason", GAP_DATABASE_DAMAGED),
                      TEXT(":subject", LOST_CHUNKS_SUBJECT));
}

static bool may_have_lost_watermark(struct database *db, int64_t start_ms)
{
    return DB_INTEGER(db,
                      "SELECT end_time >= :start FROM _gap "
                      "WHERE service = :service AND reason = :reason AND subject = :subject",
                      TIME(":start", start_ms), TEXT(":service", GAP_ALL_SERVICES),
                      TEXT(":reason", GAP_DATABASE_DAMAGED), TEXT(":subject", LOST_CHUNKS_SUBJECT));
}

struct chunk_watermark store_find_chunk(struct store *store, const char *service, int64_t start_ns, int64_t start_ticks,
                                        struct arena *arena)
{
    struct database *db = task_db(store);
    sqlite3_stmt *row = DB_QUERY(db, sql_find_chunk, TEXT(":service", service), INTEGER(":start_ns", start_ns),
                                 INTEGER(":start_ticks", start_ticks));
    struct chunk_watermark watermark = read_chunk_watermark(db, row, arena);

    if (watermark.bytes || !may_have_lost_watermark(db, start_ns / NS_PER_MS))
        return watermark;
    return (struct chunk_watermark){.start_ns = start_ns,
                                    .start_ticks = start_ticks,
                                    .end_ns = start_ns,
                                    .bytes = CHUNK_BYTES_LOST,
                                    .finished = true,
                                    .from_jdk = true,
                                    .carry = "{}",
                                    .path = "",
                                    .last_window_ms = time_now_ms()};
}

struct chunk_watermark store_find_previous_chunk(struct store *store, const struct chunk_place *place,
                                                 struct arena *arena)
{
    sqlite3_stmt *row = DB_QUERY(task_db(store), sql_find_previous_chunk, TEXT(":service", place->service),
                                 INTEGER(":start_ns", place->start_ns), INTEGER(":start_ticks", place->start_ticks),
                                 REAL(":ns_per_tick", 1e9 / (double)place->ticks_per_second), TEXT(":jvm", place->jvm),
                                 INTEGER(":producer", place->producer));

    return read_chunk_watermark(task_db(store), row, arena);
}

struct chunk_watermark store_find_next_chunk(struct store *store, const struct chunk_place *place, struct arena *arena)
{
    sqlite3_stmt *row = DB_QUERY(task_db(store), sql_find_next_chunk, TEXT(":service", place->service),
                                 INTEGER(":start_ns", place->start_ns), INTEGER(":start_ticks", place->start_ticks),
                                 REAL(":ns_per_tick", 1e9 / (double)place->ticks_per_second), TEXT(":jvm", place->jvm),
                                 INTEGER(":producer", place->producer), INTEGER(":end_ns", place->end_ns));

    return read_chunk_watermark(task_db(store), row, arena);
}

chunk_watermark_array store_find_unfinished_chunks(struct store *store, const char *service, const char *source,
                                                   struct arena *arena)
{
    sqlite3_stmt *row =
        DB_QUERY(task_db(store), sql_find_unfinished_chunks, TEXT(":service", service), TEXT(":source", source));
    chunk_watermark_array watermarks = {0};

    for (struct chunk_watermark watermark; (watermark = read_chunk_watermark(task_db(store), row, arena)).bytes;)
        array_add(arena, &watermarks, watermark);
    return watermarks;
}

void store_put_chunk(struct store *store, const char *service, const struct chunk_watermark *watermark)
{
    DB_RUN(task_db(store), sql_put_chunk, TEXT(":service", service), INTEGER(":start_ns", watermark->start_ns),
           INTEGER(":start_ticks", watermark->start_ticks), INTEGER(":end_ns", watermark->end_ns),
           INTEGER(":bytes", watermark->bytes), INTEGER(":hash", watermark->hash),
           INTEGER(":finished", watermark->finished), INTEGER(":from_jdk", watermark->from_jdk),
           TEXT(":carry", watermark->carry), TEXT(":source", watermark->source), TEXT(":path", watermark->path),
           INTEGER(":offset", watermark->offset), TIME(":end_time", watermark->last_window_ms));
}

bool store_claim_content(struct store *store, const char *service, const struct content_watermark *watermark)
{
    return DB_RUN(task_db(store),
                  "INSERT OR IGNORE INTO _content (service, hash, kind, end_time, path, modified_ms) "
                  "VALUES (:service, :hash, :kind, :end_time, :path, :modified_ms)",
                  TEXT(":service", service), TEXT(":hash", watermark->hash), TEXT(":kind", kind_names[watermark->kind]),
                  TIME(":end_time", watermark->end_ms), TEXT(":path", watermark->path),
                  INTEGER(":modified_ms", watermark->modified_ms));
}

bool store_claim_recent_push(struct store *store, uint64_t hash)
{
    struct database *db = task_db(store);
    int64_t now_ms = time_now_ms();

    if (!DB_RUN(db, "INSERT OR IGNORE INTO _recent_push (hash, received_ms) VALUES (:hash, :now_ms)",
                INTEGER(":hash", (int64_t)hash), INTEGER(":now_ms", now_ms)))
        return false;
    /* Each new row removes up to two old ones, so the table shrinks again after a burst. */
    DB_RUN(db,
           "DELETE FROM _recent_push WHERE id IN (SELECT id FROM _recent_push ORDER BY id LIMIT 2) "
           "AND id <= :last_id AND abs(received_ms - :now_ms) > :kept_ms",
           INTEGER(":last_id", sqlite3_last_insert_rowid(db->connection) - RECENT_PUSHES_LEAST_COUNT),
           INTEGER(":now_ms", now_ms), INTEGER(":kept_ms", RECENT_PUSHES_LEAST_MS));
    return true;
}

expired_watermark_array store_find_expired_watermarks(struct store *store, int64_t until_ms, int64_t after,
                                                      struct arena *arena)
{
    sqlite3_stmt *row = DB_QUERY(task_db(store), sql_find_expired_watermarks, TIME(":until", until_ms),
                                 INTEGER(":after", after), INTEGER(":limit", EXPIRED_WATERMARKS_PER_QUERY));
    expired_watermark_array watermarks = {0};

    while (db_step(task_db(store), row))
        array_add(arena, &watermarks,
                  (struct expired_watermark){.id = sqlite3_column_int64(row, 0),
                                             .path = arena_printf(arena, "%s", db_text(row, 1)),
                                             .is_chunk = sqlite3_column_int64(row, 0) > 0,
                                             .offset = sqlite3_column_int64(row, 2),
                                             .start_ns = sqlite3_column_int64(row, 3),
                                             .start_ticks = sqlite3_column_int64(row, 4),
                                             .modified_ms = sqlite3_column_int64(row, 3),
                                             .is_latest_of_target = sqlite3_column_int(row, 5)});
    return watermarks;
}

void store_delete_expired_watermark(struct store *store, const struct expired_watermark *watermark)
{
    DB_RUN(task_db(store), watermark->is_chunk ? sql_delete_chunk : sql_delete_content, INTEGER(":id", watermark->id));
}

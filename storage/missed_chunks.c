/* storage/missed_chunks.c: only reads and deletes rows of _gap. ingest/holes.c decides which of them a chunk fills. */
#include "storage/missed_chunks.h"

#include "storage/internal.h"

missed_chunk_gap_array store_find_missed_chunks(struct store *store, const char *service, struct time_range range,
                                                struct arena *arena)
{
    sqlite3_stmt *row = DB_QUERY(task_db(store),
                                 "SELECT id, start_time, end_time, instance, count, detail, subject FROM _gap "
                                 "WHERE end_time >= :from AND start_time <= :to AND service = :service "
                                 "AND reason = 'missed_chunk'",
                                 TIME(":from", range.from_ms), TIME(":to", range.to_ms), TEXT(":service", service));
    missed_chunk_gap_array found = {0};

    while (db_step(task_db(store), row))
        array_add(arena, &found,
                  (struct missed_chunk_gap){sqlite3_column_int64(row, 0),
                                            {.start_ms = db_time_ms(row, 1),
                                             .end_ms = db_time_ms(row, 2),
                                             .service = service,
                                             .instance = db_copy_text(row, 3, arena),
                                             .reason = GAP_MISSED_CHUNK,
                                             .count = sqlite3_column_int64(row, 4),
                                             .detail = db_copy_text(row, 5, arena),
                                             .subject = db_copy_text(row, 6, arena)}});
    return found;
}

void store_delete_missed_chunk(struct store *store, const struct missed_chunk_gap *missed)
{
    DB_RUN(task_db(store), "DELETE FROM _gap WHERE id = :id", INTEGER(":id", missed->id));
}

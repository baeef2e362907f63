/* storage/gap_index.c: a hash table that is filled from the newest rows when it is first needed. Entries are never
 * removed, so a table that has grown too large is dropped and loaded anew. */
#include "storage/gap_index.h"

#include <xxhash.h>

#include "core/times.h"

/* This covers a few open gaps for each of the most targets that a daemon can have. */
#define LOADED_ROWS 50000
#define MAX_KINDS (2 * LOADED_ROWS)

static uint64_t kind_of(const char *service, const char *instance, const char *event, const char *reason)
{
    const char *const texts[] = {service, instance, event ? event : "", reason};
    uint64_t hash = 0;

    for (size_t i = 0; i < COUNT_OF(texts); i++)
        hash = XXH3_64bits_withSeed(texts[i], strlen(texts[i]) + 1, hash);
    return hash;
}

static void keep_if_latest(struct gap_index *index, struct latest_gap gap)
{
    uint32_t at = table_intern(&index->arena, &index->latest, &gap.kind);

    if (at != NO_ID && (!index->latest.items[at].id || gap.end_ms >= index->latest.items[at].end_ms))
        index->latest.items[at] = gap;
}

static void load(struct gap_index *index, struct database *db)
{
    sqlite3_stmt *row = DB_QUERY(db,
                                 "SELECT service, instance, event, reason, id, end_time FROM _gap "
                                 "WHERE subject IS NULL ORDER BY end_time DESC LIMIT :rows",
                                 INTEGER(":rows", LOADED_ROWS));

    gap_index_clear(index);
    index->horizon_ms = TIME_MIN_MS;
    for (size_t count = 1; db_step(db, row); count++) {
        uint64_t kind = kind_of(db_text(row, 0), db_text(row, 1), db_text(row, 2), db_text(row, 3));
        keep_if_latest(index, (struct latest_gap){kind, sqlite3_column_int64(row, 4), db_time_ms(row, 5)});
        if (count == LOADED_ROWS)
            index->horizon_ms = db_time_ms(row, 5);
    }
    index->is_loaded = !db->failed;
}

bool gap_index_find(struct gap_index *index, struct database *db, const struct gap *gap, int64_t from_ms,
                    int64_t *likely_id)
{
    uint64_t kind = kind_of(gap->service, gap->instance, gap->event, gap->reason);

    *likely_id = 0;
    if (!index->is_loaded || index->arena.failure || index->latest.count >= MAX_KINDS)
        load(index, db);
    if (!index->is_loaded || index->arena.failure)
        return true;
    uint32_t at = table_find(&index->latest, &kind);
    if (at != NO_ID && index->latest.items[at].end_ms >= from_ms)
        *likely_id = index->latest.items[at].id;
    return *likely_id || from_ms <= index->horizon_ms;
}

void gap_index_note(struct gap_index *index, const struct gap *gap, int64_t id)
{
    if (index->is_loaded && !gap->subject)
        keep_if_latest(
            index, (struct latest_gap){kind_of(gap->service, gap->instance, gap->event, gap->reason), id, gap->end_ms});
}

void gap_index_clear(struct gap_index *index)
{
    arena_release(&index->arena);
    *index = (struct gap_index){0};
}

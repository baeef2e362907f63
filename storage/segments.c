#include "storage/segments.h"

#include <stdlib.h>

#include "core/symbols.h"
#include "storage/sql.h"

/* A query loads whole trees, and so does a writer that takes over an open segment. */
#define SEGMENT_MAX_BYTES (16 * MIB)
/* To seal or to name a segment takes all of it into memory, and holds the writer meanwhile. */
#define SEGMENT_MAX_SAMPLES 262144
#define FIRST_NAMING_MS (10 * SECOND_MS)
#define FORGET_AFTER_MS (5 * MINUTE_MS)

static void remove_segment(struct segment **link)
{
    struct segment *segment = *link;

    *link = segment->next;
    arena_release(&segment->arena);
    free(segment);
}

static int64_t find_or_add_row(struct database *db, const char *service, int64_t hour_end)
{
    const struct parameter key[] = {TEXT(":service", service), INTEGER(":hour_end", hour_end), {0}};
    sqlite3_stmt *row = db_start(db, sql_find_open_segment, key);

    if (db_step(db, row))
        return sqlite3_column_int64(row, 0);
    db_run(db, sql_add_segment, key);
    return sqlite3_last_insert_rowid(db->connection);
}

struct segment *segments_take(struct segment_cache *cache, struct database *db, const char *service, int64_t hour_end,
                              struct error *err)
{
    int64_t id = find_or_add_row(db, service, hour_end);
    struct segment *segment = cache->first;

    while (segment && segment->id != id)
        segment = segment->next;
    if (!segment) {
        segment = malloc(sizeof *segment);
        if (!segment) {
            error_set(err, ERROR_SYSTEM, "out of memory");
            return NULL;
        }
        *segment = (struct segment){.id = id, .next = cache->first};
        cache->first = segment;
        call_tree_init(&segment->tree, &segment->arena);
    }
    tree_rows_load(db, id, &segment->tree);
    segment->stored = tree_size_of(&segment->tree);
    segment->last_used_ms = time_monotonic_ms();
    return arena_check(&segment->arena, err) ? segment : NULL;
}

/* Drops segments that have not been used for a while. Returns the largest, if it must close. */
static struct segment **find_segment_to_close(struct segment_cache *cache, int64_t now_ms)
{
    struct segment **largest = NULL;
    size_t total_bytes = 0;

    for (struct segment **link = &cache->first; *link;) {
        if (now_ms - (*link)->last_used_ms > FORGET_AFTER_MS) {
            remove_segment(link);
            continue;
        }
        total_bytes += (*link)->arena.used_bytes;
        if (!largest || (*link)->arena.used_bytes > (*largest)->arena.used_bytes)
            largest = link;
        link = &(*link)->next;
    }
    return largest && (total_bytes > cache->limit_bytes || (*largest)->arena.used_bytes > SEGMENT_MAX_BYTES) ? largest
                                                                                                             : NULL;
}

bool segments_put(struct segment_cache *cache, struct database *db, struct segment *segment, size_t added_samples,
                  struct error *err)
{
    int64_t now_ms = segment->last_used_ms;

    tree_rows_save(db, segment->id, &segment->tree, segment->stored);
    if (!arena_check(&segment->arena, err))
        return false;
    if (tree_is_improvable(&segment->tree, segment->stored.frames))
        DB_RUN(db, sql_mark_unnamed, INTEGER(":id", segment->id), INTEGER(":now_ms", time_now_ms()),
               INTEGER(":retry_ms", time_now_ms() + FIRST_NAMING_MS));
    sqlite3_stmt *row = DB_QUERY(db, sql_count_samples, INTEGER(":id", segment->id), INTEGER(":count", added_samples));
    if (db_step(db, row) && sqlite3_column_int64(row, 0) >= SEGMENT_MAX_SAMPLES) {
        DB_RUN(db, sql_close_segment, INTEGER(":id", segment->id));
        segments_forget_one(cache, segment->id);
    }
    for (struct segment **link; (link = find_segment_to_close(cache, now_ms));) {
        DB_RUN(db, sql_close_segment, INTEGER(":id", (*link)->id));
        remove_segment(link);
    }
    return true;
}

void segments_forget(struct segment_cache *cache)
{
    while (cache->first)
        remove_segment(&cache->first);
}

void segments_forget_one(struct segment_cache *cache, int64_t id)
{
    struct segment **link = &cache->first;

    while (*link && (*link)->id != id)
        link = &(*link)->next;
    if (*link)
        remove_segment(link);
}

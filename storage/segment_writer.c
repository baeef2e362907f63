#include "storage/segment_writer.h"

#include "core/times.h"
#include <stdlib.h>

#include "core/memory.h"
#include "storage/packed_rows.h"
#include "storage/sql.h"

#define FIRST_NAMING_MS (10 * SECOND_MS)
#define FORGET_AFTER_MS (5 * MINUTE_MS)

static void remove_segment(struct segment **link)
{
    struct segment *segment = *link;

    *link = segment->next;
    arena_release(&segment->arena);
    free(segment);
}

int64_t segment_row_of_hour(struct database *db, const char *service, int64_t hour_end, const char *state)
{
    const struct parameter key[] = {
        TEXT(":service", service), INTEGER(":hour_end", hour_end), TEXT(":state", state), {0}};
    int64_t id = db_integer(db, sql_find_segment_of_hour, key);

    return id || !db_run(db, sql_add_segment, key) ? id : sqlite3_last_insert_rowid(db->connection);
}

struct segment *segments_take(struct segment_cache *cache, struct database *db, const char *service, int64_t hour_end,
                              struct error *err)
{
    int64_t id = segment_row_of_hour(db, service, hour_end, "open");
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
    tree_rows_load(db, id, &segment->tree, TREE_TO_GROW);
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
    return total_bytes > cache->limit_bytes / (memory_is_tight() ? 4 : 1) ? largest : NULL;
}

void segments_shrink(struct segment_cache *cache, struct database *db)
{
    for (struct segment **link; (link = find_segment_to_close(cache, time_monotonic_ms()));) {
        DB_RUN(db, sql_close_segment, INTEGER(":id", (*link)->id));
        remove_segment(link);
    }
}

bool segments_was_used_within(const struct segment_cache *cache, int64_t id, int64_t time_ms)
{
    for (const struct segment *segment = cache->first; segment; segment = segment->next)
        if (segment->id == id)
            return time_monotonic_ms() - segment->last_used_ms < time_ms;
    return false;
}

bool segments_put(struct segment_cache *cache, struct database *db, struct segment *segment, size_t added_samples,
                  struct error *err)
{
    struct tree_size size = tree_size_of(&segment->tree), stored = segment->stored;
    /* Strings and frames take several times the room of a node. */
    size_t added_rows =
        added_samples + size.nodes - stored.nodes + 4 * (size.strings - stored.strings + size.frames - stored.frames);

    tree_rows_save(db, segment->id, &segment->tree, segment->stored);
    packed_tree_save(db, segment->id, &segment->tree, segment->stored);
    if (!arena_check(&segment->arena, err))
        return false;
    if (call_tree_needs_symbols(&segment->tree, segment->stored.frames))
        DB_RUN(db, sql_mark_unnamed, INTEGER(":id", segment->id), INTEGER(":now_ms", time_now_ms()),
               INTEGER(":retry_ms", time_now_ms() + FIRST_NAMING_MS));
    if (DB_INTEGER(db, sql_count_rows, INTEGER(":id", segment->id), INTEGER(":count", added_rows)) >= cache->max_rows) {
        DB_RUN(db, sql_close_segment, INTEGER(":id", segment->id));
        segments_forget_one(cache, segment->id);
    }
    segments_shrink(cache, db);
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

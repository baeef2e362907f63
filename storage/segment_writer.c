/* storage/segment_writer.c: a plain segment only grows, so a write appends the strings, mappings, frames and nodes that
 * its tree has gained.
 *
 * To tell which stacks are new, the trees of open segments are kept in memory. The database is authoritative, and a
 * tree is only a cache of it. Each append first loads the rows that the tree lacks, inside the write transaction, so an
 * import can add to the same segment as the daemon, and a tree can be evicted at any time. */
#include "storage/segment_writer.h"

#include <assert.h>
#include <stdlib.h>

#include "core/memory.h"
#include "core/times.h"
#include "storage/format_1.h"
#include "storage/id_index.h"
#include "storage/sql.h"
#include "storage/tree_rows.h"

/* Frames that are stored without symbols get their first deferred symbolization after this time. */
#define FIRST_SYMBOLIZATION_DELAY_MS (10 * SECOND_MS)
#define UNUSED_TREE_LIFETIME_MS (5 * MINUTE_MS)
/* A tree that does not stay in the cache is read again for each append. If it has been evicted this often, and is both
 * large and several times as large as a profile, then a new segment is cheaper, although it repeats some of the tree.
 */
#define COSTLY_EVICTIONS 8
#define COSTLY_NODES 32768
#define COSTLY_TIMES_A_PROFILE 4

int64_t segment_find_or_add(struct database *db, const char *service, int64_t hour_end, const char *state)
{
    const struct parameter key[] = {
        TEXT(":service", service), INTEGER(":hour_end", hour_end), TEXT(":state", state), {0}};
    int64_t id = db_integer(
        db, "SELECT id FROM _segment WHERE hour_end = :hour_end AND service = :service AND state = :state", key);

    if (id)
        return id;
    if (!db_run(db, "INSERT INTO _segment (service, hour_end, state) VALUES (:service, :hour_end, :state)", key))
        return 0;
    return sqlite3_last_insert_rowid(db->connection);
}

int64_t series_row_find(struct database *db, const struct profile *profile, const struct series *series, bool add)
{
    const struct parameter key[] = {
        TEXT(":service", profile_string(profile, series->service)),
        TEXT(":instance", profile_string(profile, series->instance)),
        TEXT(":labels", profile_string(profile, series->labels)),
        TEXT(":event", profile_string(profile, series->event)),
        TEXT(":kind", kind_names[series->kind]),
        TEXT(":unit", profile_string(profile, series->unit)),
        INTEGER(":has_counts", series->has_counts),
        {0},
    };
    sqlite3_stmt *row =
        db_start(db,
                 "SELECT id FROM _series "
                 "WHERE service = :service AND instance = :instance AND labels = :labels AND event = :event "
                 "AND kind = :kind AND unit = :unit AND has_counts = :has_counts",
                 key);

    if (db_step(db, row))
        return sqlite3_column_int64(row, 0);
    if (!add)
        return 0;
    bool is_added = db_run(db,
                           "INSERT INTO _series (service, instance, labels, event, kind, unit, has_counts) "
                           "VALUES (:service, :instance, :labels, :event, :kind, :unit, :has_counts)",
                           key);
    return is_added ? sqlite3_last_insert_rowid(db->connection) : 0;
}

/* Writes a window without any samples, and returns its row id. */
static int64_t window_row_add(struct database *db, int64_t segment_id, int64_t series_id, const struct window *window,
                              struct amount total)
{
    DB_RUN(db, sql_add_window, INTEGER(":segment_id", segment_id), INTEGER(":series_id", series_id),
           TIME(":start_time", window->start_ms), TIME(":end_time", window->end_ms),
           INTEGER(":observed_start_offset", window->observed_start_ms - window->start_ms),
           INTEGER(":observed_end_offset", window->observed_end_ms - window->end_ms), INTEGER(":idle", window->idle),
           INTEGER(":period_ns", window->period_ns), INTEGER(":samples", total.count), INTEGER(":value", total.value));
    return sqlite3_last_insert_rowid(db->connection);
}

int64_t window_rows_save(struct database *db, int64_t segment_id, int64_t series_id, const struct window *window,
                         const struct sample *samples, size_t sample_count)
{
    struct arena arena = {0};
    struct stored_sample *stored = arena_resize(&arena, NULL, sample_count * sizeof *stored);
    struct amount total = {0};

    assert(!window->is_thinned && "a plain row cannot say so");
    if (!db_check_arena(db, &arena))
        sample_count = 0;
    for (size_t i = 0; i < sample_count; i++) {
        const struct sample *sample = &samples[i];
        stored[i] =
            (struct stored_sample){sample->count, sample->value, sample->thread, sample->attributes, sample->node};
        amount_add(&total, (struct amount){sample->value, sample->count});
    }
    int64_t bytes =
        window_samples_save(db, window_row_add(db, segment_id, series_id, window, total), stored, sample_count);
    arena_release(&arena);
    return WINDOW_ROW_BYTES + bytes;
}

/* Writes what a segment's tree has gained since it had the size `stored`. Returns about how many bytes that takes. */
static int64_t save_tree(struct database *db, int64_t segment_id, const struct call_tree *tree, struct tree_size stored)
{
    struct arena arena = {0};
    int64_t bytes = tree_rows_save(db, segment_id, tree, stored);

    bytes += id_index_save(db, segment_id, stored.strings, id_index_make(&tree->strings, stored.strings, &arena));
    db_check_arena(db, &arena);
    arena_release(&arena);
    return bytes;
}

void segment_rows_save(struct database *db, int64_t segment_id, const struct profile *profile)
{
    int64_t bytes = save_tree(db, segment_id, &profile->tree, TREE_SIZE_EMPTY);

    for (size_t i = 0, first = 0, end; i < profile->windows.count; i++, first = end) {
        end = profile_window_end(profile, i, first);
        bytes += window_rows_save(db, segment_id, series_row_find(db, profile, profile_window_series(profile, i), true),
                                  &profile->windows.items[i], end > first ? &profile->samples.items[first] : NULL,
                                  end - first);
    }
    DB_RUN(db, "UPDATE _segment SET weight = :weight, bytes = :bytes, window_count = :window_count WHERE id = :id",
           INTEGER(":id", segment_id), INTEGER(":bytes", bytes), INTEGER(":window_count", profile->windows.count),
           INTEGER(":weight",
                   segment_weight(tree_size_of(&profile->tree), profile->samples.count, profile->windows.count)));
}

void segment_rows_delete(struct database *db, int64_t segment_id)
{
    /* Samples are found through their windows, so they are deleted first. */
    static const char *const statements[] = {
        "DELETE FROM _window_samples WHERE window_id IN (SELECT id FROM _window WHERE segment_id = :segment_id)",
        "DELETE FROM _window WHERE segment_id = :segment_id",
        "DELETE FROM _block WHERE segment_id = :segment_id",
    };

    if (format_1_has_segment(db, segment_id))
        format_1_delete_segment(db, segment_id);
    tree_rows_delete(db, segment_id);
    id_index_delete(db, segment_id);
    for (size_t i = 0; i < COUNT_OF(statements); i++)
        DB_RUN(db, statements[i], INTEGER(":segment_id", segment_id));
}

void segment_delete(struct segment_cache *cache, struct database *db, int64_t segment_id)
{
    segment_cache_remove(cache, segment_id);
    segment_rows_delete(db, segment_id);
    DB_RUN(db, "DELETE FROM _unsent WHERE segment_id = :id", INTEGER(":id", segment_id));
    DB_RUN(db, "DELETE FROM _segment WHERE id = :id", INTEGER(":id", segment_id));
}

static void remove_segment(struct open_segment **link)
{
    struct open_segment *segment = *link;

    *link = segment->next;
    arena_release(&segment->arena);
    free(segment);
}

void segment_cache_remove(struct segment_cache *cache, int64_t id)
{
    struct open_segment **link = &cache->first;

    while (*link && (*link)->id != id)
        link = &(*link)->next;
    if (*link)
        remove_segment(link);
}

void segment_cache_clear(struct segment_cache *cache)
{
    while (cache->first)
        remove_segment(&cache->first);
}

bool segment_cache_was_used_within(const struct segment_cache *cache, int64_t id, int64_t time_ms)
{
    for (const struct open_segment *segment = cache->first; segment; segment = segment->next)
        if (segment->id == id)
            return time_monotonic_ms() - segment->last_used_ms < time_ms;
    return false;
}

void segment_close(struct segment_cache *cache, struct database *db, int64_t id)
{
    DB_RUN(db, "UPDATE _segment SET state = 'closed' WHERE id = :id AND state = 'open'", INTEGER(":id", id));
    segment_cache_remove(cache, id);
}

/* Frees the trees that have not been used for a while. Their segments stay open. Then returns the largest segment if
 * the cache is still over its limit, and otherwise NULL. */
static struct open_segment *find_segment_to_evict(struct segment_cache *cache, int64_t now_ms)
{
    struct open_segment *largest = NULL;
    size_t total_bytes = 0;

    for (struct open_segment **link = &cache->first; *link;) {
        struct open_segment *segment = *link;
        if (now_ms - segment->last_used_ms > UNUSED_TREE_LIFETIME_MS) {
            remove_segment(link);
            continue;
        }
        total_bytes += segment->arena.used_bytes;
        if (!largest || segment->arena.used_bytes > largest->arena.used_bytes)
            largest = segment;
        link = &segment->next;
    }
    return total_bytes > cache->limit_bytes / (memory_is_tight() ? 4 : 1) ? largest : NULL;
}

/* Services take turns, so the tree that was used longest ago is the one that is needed next. Evicting by size keeps the
 * most trees in memory, and makes the cost grow evenly with the number of services that do not fit. */
void segment_cache_evict(struct segment_cache *cache)
{
    struct open_segment *segment;

    while ((segment = find_segment_to_evict(cache, time_monotonic_ms()))) {
        arena_release(&segment->arena);
        segment->eviction_count++;
    }
}

struct open_segment *segment_begin_append(struct segment_cache *cache, struct database *db, const char *service,
                                          int64_t hour_end, struct error *err)
{
    int64_t id = segment_find_or_add(db, service, hour_end, "open");
    struct open_segment *segment = cache->first;

    while (segment && segment->id != id)
        segment = segment->next;
    if (!segment) {
        segment = malloc(sizeof *segment);
        if (!segment) {
            error_set(err, ERROR_SYSTEM, "out of memory");
            return NULL;
        }
        *segment = (struct open_segment){.id = id, .next = cache->first};
        cache->first = segment;
    }
    if (!segment->arena.used_bytes)
        call_tree_init(&segment->tree, &segment->arena);
    tree_rows_load(db, id, &segment->tree, TREE_TO_APPEND);
    segment->stored = tree_size_of(&segment->tree);
    segment->last_used_ms = time_monotonic_ms();
    return arena_check(&segment->arena, err) ? segment : NULL;
}

static bool is_costly_to_reload(const struct open_segment *segment)
{
    return segment->eviction_count >= COSTLY_EVICTIONS &&
           segment->tree.nodes.count >= MAX(COSTLY_NODES, COSTLY_TIMES_A_PROFILE * segment->most_profile_nodes);
}

bool segment_end_append(struct segment_cache *cache, struct database *db, struct open_segment *segment,
                        struct appended appended, struct error *err)
{
    struct tree_size size = tree_size_of(&segment->tree), stored = segment->stored;
    int64_t added_weight =
        segment_weight(size, appended.sample_count, appended.window_count) - segment_weight(stored, 0, 0);

    assert(size.nodes >= stored.nodes && size.frames >= stored.frames && size.strings >= stored.strings);
    appended.bytes += save_tree(db, segment->id, &segment->tree, stored);
    if (!arena_check(&segment->arena, err))
        return false;
    if (call_tree_needs_symbols(&segment->tree, segment->stored.frames))
        DB_RUN(db,
               "UPDATE _segment SET unnamed_since_ms = coalesce(unnamed_since_ms, :now_ms), "
               "retry_ms = min(coalesce(retry_ms, :retry_ms), :retry_ms) WHERE id = :id",
               INTEGER(":id", segment->id), INTEGER(":now_ms", time_now_ms()),
               INTEGER(":retry_ms", time_now_ms() + FIRST_SYMBOLIZATION_DELAY_MS));
    segment->most_profile_nodes = MAX(segment->most_profile_nodes, appended.profile_nodes);
    if (DB_INTEGER(db,
                   "UPDATE _segment SET weight = weight + :weight, bytes = bytes + :bytes WHERE id = :id "
                   "RETURNING weight >= :max_weight OR bytes >= :max_bytes",
                   INTEGER(":id", segment->id), INTEGER(":weight", added_weight), INTEGER(":bytes", appended.bytes),
                   INTEGER(":max_weight", cache->max_weight), INTEGER(":max_bytes", cache->max_bytes)) ||
        is_costly_to_reload(segment))
        segment_close(cache, db, segment->id);
    segment_cache_evict(cache);
    return true;
}

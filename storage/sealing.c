/* storage/sealing.c: the sources are chosen and described in the first step. The other two compare those descriptions
 * with the database, as an import, a deletion or the symbolizer may change a source at any time.
 *
 * How much merging saves is known only afterwards. So sealing adds one source after another, and starts again without
 * the last if that has made the block too heavy. */
#include "storage/sealing.h"

#include "core/threads.h"
#include "storage/internal.h"
#include "storage/segment/thinning.h"
#include "storage/sql.h"

/* This bounds the transaction of the last step, and the blocks that thinning holds in memory. */
#define MAX_SOURCES 16

void seal_release(struct seal *seal)
{
    hour_summary_release(&seal->summary);
    hour_summary_release(&seal->removed);
    arena_release(&seal->arena);
}

/* The first step */

static const char *describe(struct database *db, int64_t id, struct arena *arena)
{
    sqlite3_stmt *row = DB_QUERY(db, sql_describe_source, INTEGER(":id", id));

    return db_step(db, row) ? arena_printf(arena, "%s", db_text(row, 0)) : "";
}

static void add_source(struct database *db, struct seal *seal, struct segment_entry segment)
{
    struct seal_source source = {segment, describe(db, segment.id, &seal->arena)};

    array_add(&seal->arena, &seal->sources, source);
}

static bool is_among(int64_t id, const int64_t *ids, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (ids[i] == id)
            return true;
    return false;
}

/* Returns how many sealed segments the hour has that are not sources. */
static int64_t count_other_blocks(struct database *db, const struct seal *seal)
{
    int64_t count = DB_INTEGER(
        db, "SELECT count(*) FROM _segment WHERE hour_end = :hour_end AND service = :service AND state = 'sealed'",
        INTEGER(":hour_end", seal->segment.hour_end), TEXT(":service", seal->segment.service));

    for (size_t i = 0; i < seal->sources.count; i++)
        count -= seal->sources.items[i].segment.is_sealed && !seal->sources.items[i].segment.is_thinned;
    return count;
}

void store_begin_seal(struct store *store, struct seal *seal, const int64_t *excluded, size_t excluded_count)
{
    struct database *db = task_db(store);
    const struct segment_entry *segment = &seal->segment;
    int64_t day_end = divide_up(segment->hour_end * SECOND_MS, DAY_MS) * (DAY_MS / SECOND_MS);
    sqlite3_stmt *row = NULL;

    seal->max_weight = store->segments.max_weight;
    if (seal->thins)
        row = DB_QUERY(db, sql_find_segments_to_thin, INTEGER(":hour_end", segment->hour_end),
                       TEXT(":service", segment->service), INTEGER(":day_end", day_end),
                       INTEGER(":max_weight", seal->max_weight / 2));
    else if (outbox_has_cursor(db, segment->id))
        add_source(db, seal, *segment);
    else
        row = DB_QUERY(db, sql_find_segments_to_merge, INTEGER(":hour_end", segment->hour_end),
                       TEXT(":service", segment->service), INTEGER(":id", segment->id),
                       INTEGER(":max_weight", seal->max_weight));
    while (seal->sources.count < MAX_SOURCES && db_step(db, row))
        if (!is_among(sqlite3_column_int64(row, 0), excluded, excluded_count))
            add_source(db, seal, segment_entry_of(row, &seal->arena));
    seal->empties_hour = count_other_blocks(db, seal) == 0;
    db_check_arena(db, &seal->arena);
}

static bool has_same_sources(struct database *db, struct seal *seal)
{
    bool is_same = seal->sources.count > 0;

    for (size_t i = 0; is_same && i < seal->sources.count; i++) {
        const struct seal_source *source = &seal->sources.items[i];
        is_same = strcmp(describe(db, source->segment.id, &seal->arena), source->state) == 0 &&
                  (seal->thins || seal->sources.count == 1 || !outbox_has_cursor(db, source->segment.id));
    }
    return is_same && (!seal->thins || !seal->empties_hour || count_other_blocks(db, seal) == 0);
}

/* The second step */

struct merger {
    struct consumer consumer;
    struct seal *seal;
    struct block_builder builder;
    bool adds_to_summary; /* A block that is merged is in the hour's summary already. */
};

static bool merge_part(struct consumer *consumer, const struct profile *part, struct error *err)
{
    struct merger *merger = (struct merger *)consumer;

    return block_builder_add(&merger->builder, part, err) &&
           (!merger->adds_to_summary || hour_summary_add(&merger->seal->summary, part, 1, err));
}

/* Adds the sources to the builder. If they are too heavy together, it leaves some out of `sources`, and sets `is_over`.
 */
static bool try_to_merge(struct database *db, struct merger *merger, bool *is_over, struct error *err)
{
    struct seal *seal = merger->seal;
    struct seal_source *sources = seal->sources.items;

    *is_over = false;
    for (size_t i = 0; i < seal->sources.count; i++) {
        merger->adds_to_summary = !sources[i].segment.is_sealed;
        if (!segment_consume(db, &sources[i].segment, NULL, &merger->consumer, err)) {
            seal->segment = sources[i].segment;
            return false;
        }
        *is_over = i > 0 && block_builder_weight(&merger->builder) > seal->max_weight;
        if (!*is_over)
            continue;
        if (i == 1 && sources[0].segment.is_sealed) /* It is the plain segment that has to be sealed. */
            memmove(sources, sources + 1, --seal->sources.count * sizeof *sources);
        else
            seal->sources.count = i;
        break;
    }
    return true;
}

static bool merge(struct database *db, struct merger *merger, struct error *err)
{
    for (bool is_over = true; is_over;) {
        block_builder_release(&merger->builder);
        hour_summary_release(&merger->seal->summary);
        if (!block_builder_init(&merger->builder, err) || !try_to_merge(db, merger, &is_over, err))
            return false;
    }
    return true;
}

/* Fetches the block of each source. Sealed ones are subtracted from the hour's summary, unless all of that is to go. */
static bool fetch_blocks(struct database *db, struct seal *seal, struct block *blocks, struct error *err)
{
    for (size_t i = 0; i < seal->sources.count; i++) {
        const struct segment_entry *source = &seal->sources.items[i].segment;
        if (!segment_fetch(db, source, &seal->arena, &blocks[i], err) ||
            (!source->is_thinned && !seal->empties_hour &&
             !hour_summary_add_block(&seal->removed, source, &blocks[i], -1, err))) {
            seal->segment = *source;
            return false;
        }
    }
    return true;
}

static bool thin(struct database *db, struct merger *merger, struct error *err)
{
    struct seal *seal = merger->seal;
    const struct seal_source *sources = seal->sources.items;
    size_t first = sources[0].segment.is_thinned; /* The day's segment comes before those that are to be thinned. */
    struct block blocks[MAX_SOURCES];
    struct thinning thinning = {blocks + first, seal->sources.count - first, THINNED_PARTS, &merger->builder.profile};

    if (!block_builder_init(&merger->builder, err) || !fetch_blocks(db, seal, blocks, err))
        return false;
    if (first && !segment_consume(NULL, &sources[0].segment, blocks, &merger->consumer, err)) {
        seal->segment = sources[0].segment;
        return false;
    }
    if (!thinning_run(&thinning, &merger->builder, err)) {
        seal->segment = sources[first + thinning.failed_block].segment;
        return segment_name_if_damaged(&seal->segment, false, err);
    }
    return hour_summary_add(&seal->summary, &merger->builder.profile, 1, err);
}

bool seal_prepare(struct seal *seal, const char *path, struct error *err)
{
    struct database db = {0};
    struct merger merger = {{merge_part}, seal};

    ASSERT_MAY_BLOCK();
    db_connect_reader(&db, path);
    if (!has_same_sources(&db, seal))
        seal->sources.count = 0;
    bool ok = db_check(&db, err) && (!seal->sources.count || (seal->thins ? thin : merge)(&db, &merger, err));
    seal->is_file_corrupt = db.is_corrupt;
    db_close(&db);
    ok = ok && (!seal->sources.count || new_block_make(&seal->made, &merger.builder, &seal->arena, err));
    block_builder_release(&merger.builder);
    return ok;
}

/* The last step. The sources go first, so that the block can reuse their pages. */

static bool finish_merging(struct store *store, struct seal *seal, struct error *err)
{
    struct database *db = task_db(store);
    struct segment_entry sealed = seal->sources.items[0].segment;
    int64_t unnamed_since_ms = 0;

    if (seal->sources.count == 1) { /* It keeps its id, and so its cursors. */
        segment_rows_delete(db, sealed.id);
        return store_put_block(store, &sealed, &seal->made, &seal->summary, err);
    }
    for (size_t i = 0; i < seal->sources.count; i++) {
        int64_t id = seal->sources.items[i].segment.id;
        unnamed_since_ms = MAX(unnamed_since_ms, DB_INTEGER(db, "SELECT unnamed_since_ms FROM _segment WHERE id = :id",
                                                            INTEGER(":id", id)));
        segment_delete(&store->segments, db, id);
    }
    sealed.id = 0;
    if (!store_put_block(store, &sealed, &seal->made, &seal->summary, err))
        return false;
    if (unnamed_since_ms)
        DB_RUN(db, "UPDATE _segment SET unnamed_since_ms = :since_ms, retry_ms = 0 WHERE id = :id",
               INTEGER(":id", sealed.id), INTEGER(":since_ms", unnamed_since_ms));
    return true;
}

static bool finish_thinning(struct store *store, struct seal *seal, struct error *err)
{
    struct database *db = task_db(store);
    struct segment_entry thinned = {.service = seal->segment.service, .is_thinned = true};

    for (size_t i = 0; i < seal->sources.count; i++) {
        outbox_record_loss(store, &seal->sources.items[i].segment, "thinned");
        segment_delete(&store->segments, db, seal->sources.items[i].segment.id);
    }
    return (hour_summary_drop_if_unused(db, &seal->segment) ||
            hour_summary_store(&seal->removed, db, &seal->segment, err)) &&
           (!seal->made.window_count || store_put_block(store, &thinned, &seal->made, &seal->summary, err));
}

bool store_finish_seal(struct store *store, struct seal *seal, struct error *err)
{
    if (!has_same_sources(task_db(store), seal))
        return true;

    const struct segment_entry *first = &seal->sources.items[0].segment;
    seal->done_count = seal->sources.count - (seal->thins ? first->is_thinned : first->is_sealed);
    return (seal->thins ? finish_thinning : finish_merging)(store, seal, err);
}

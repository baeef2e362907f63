/* storage/sealing.c: writes blocks, and keeps each sealed hour's summary in step with them.
 *
 * Stock sqlite3 cannot read a block, so the views show the summary instead. It is one more segment of plain rows, with
 * a window for each series and period, and a sample for each thread and leaf function. It holds only sums, so a segment
 * that is sealed late is simply added to it, and a rewritten one is subtracted and added again. */
#include "storage/sealing.h"

#include "core/threads.h"
#include "storage/internal.h"
#include "storage/sql.h"

/* Every stack of a summary has two frames: this root, and a leaf function. */
#define FRAME_SEALED "[sealed]"

/* A gauge's sums are multiplied by the milliseconds that each snapshot stands for. The views divide to get the mean. */
struct sums {
    int128_t count, value;
};

/* What a segment adds to one window of the summary. The series is an id in the segment's profile. */
struct hour_row {
    struct hour_key {
        int64_t series, period_ns;
    } key;
    int64_t window_id, covered_ms;
    struct sums sums;
};

/* What a segment adds to one sample of the summary. The thread and node are ids in the summary's tree. */
struct leaf_row {
    struct leaf_key {
        uint64_t hour_row;
        uint32_t thread, node;
    } key;
    struct sums sums;
};

struct summary {
    struct database *db;
    const struct profile *profile;
    struct arena arena;
    struct call_tree tree; /* This is the summary's own tree. */
    struct tree_copy copy;
    uint32_t *leaves; /* This has the summary's node for each function name of the profile, or 0 until needed. */
    TABLE(struct hour_row) hour_rows;
    TABLE(struct leaf_row) leaf_rows;
};

/* Returns the summary's node that stands for a stack of the profile. */
static uint32_t leaf_of(struct summary *summary, uint32_t node)
{
    struct call_tree *tree = &summary->tree;
    uint32_t name = call_tree_leaf(&summary->profile->tree, node)->name;

    if (!summary->leaves[name]) {
        uint32_t root = call_tree_child(tree, 0, call_tree_named_frame(tree, FRAME_SEALED));
        struct frame frame = {.name = tree_copy_string(&summary->copy, name)};
        summary->leaves[name] = call_tree_child(tree, root, call_tree_frame(tree, &frame));
    }
    return summary->leaves[name];
}

/* Sums up the window `index`, whose samples run from `first` to `end`. Idle windows are left out. */
static void add_window(struct summary *summary, size_t index, size_t first, size_t end, int sign)
{
    const struct window *window = &summary->profile->windows.items[index];
    int64_t length_ms = MIN(MAX(window->end_ms - window->start_ms, 0), UINT32_MAX);
    int64_t weight = sign * (profile_window_series(summary->profile, index)->kind == KIND_GAUGE ? length_ms : 1);
    struct hour_key key = {window->series, window->period_ns};
    uint32_t hour_id = window->idle ? NO_ID : table_intern(&summary->arena, &summary->hour_rows, &key);

    if (hour_id == NO_ID)
        return;
    summary->hour_rows.items[hour_id].covered_ms += sign * length_ms;
    for (size_t i = first; i < end; i++) {
        const struct sample *sample = &summary->profile->samples.items[i];
        struct leaf_key leaf = {hour_id, tree_copy_string(&summary->copy, sample->thread),
                                leaf_of(summary, sample->node)};
        uint32_t id = table_intern(&summary->arena, &summary->leaf_rows, &leaf);
        if (id == NO_ID)
            return;
        struct sums *both[] = {&summary->hour_rows.items[hour_id].sums, &summary->leaf_rows.items[id].sums};
        for (size_t j = 0; j < COUNT_OF(both); j++) {
            both[j]->count += (int128_t)sample->count * weight;
            both[j]->value += (int128_t)sample->value * weight;
        }
    }
}

/* A sum that does not fit in 64 bits is stored as a floating-point number, as SQLite's own "+" would do. */
static struct parameter sum_parameter(const char *name, int128_t sum)
{
    return sum == clamp_to_int64(sum) ? (struct parameter)INTEGER(name, sum)
                                      : (struct parameter)REAL(name, (double)sum);
}

static void write_hour_row(struct summary *summary, int64_t summary_id, int64_t hour_end, struct hour_row *row)
{
    struct database *db = summary->db;
    int64_t series_id = series_row_find(db, summary->profile, &summary->profile->series.items[row->key.series], true);
    sqlite3_stmt *found =
        DB_QUERY(db,
                 "SELECT id FROM _window "
                 "WHERE segment_id = :segment_id AND series_id = :series_id AND period_ns IS nullif(:period_ns, 0)",
                 INTEGER(":segment_id", summary_id), INTEGER(":series_id", series_id),
                 INTEGER(":period_ns", row->key.period_ns));

    if (db_step(db, found)) {
        row->window_id = sqlite3_column_int64(found, 0);
    } else {
        int64_t end_ms = hour_end * SECOND_MS, start_ms = end_ms - HOUR_MS;
        struct window hour = {.start_ms = start_ms,
                              .end_ms = end_ms,
                              .observed_start_ms = start_ms,
                              .observed_end_ms = end_ms,
                              .period_ns = row->key.period_ns};
        row->window_id = window_row_add(db, summary_id, series_id, &hour, (struct amount){0});
    }
    DB_RUN(db,
           "UPDATE _window SET samples = samples + :samples, value = value + :value, "
           "covered_ms = coalesce(covered_ms, 0) + :covered_ms "
           "WHERE id = :window_id",
           INTEGER(":window_id", row->window_id), INTEGER(":covered_ms", row->covered_ms),
           sum_parameter(":samples", row->sums.count), sum_parameter(":value", row->sums.value));
}

static void write_rows(struct summary *summary, int64_t summary_id, int64_t hour_end)
{
    for (size_t i = 0; i < summary->hour_rows.count; i++)
        write_hour_row(summary, summary_id, hour_end, &summary->hour_rows.items[i]);
    for (size_t i = 0; i < summary->leaf_rows.count; i++) {
        const struct leaf_row *row = &summary->leaf_rows.items[i];
        DB_RUN(summary->db,
               "INSERT INTO _sample (window_id, thread, node, samples, value) "
               "VALUES (:window_id, :thread, :node, :samples, :value) "
               "ON CONFLICT DO UPDATE SET samples = samples + :samples, value = value + :value",
               INTEGER(":window_id", summary->hour_rows.items[row->key.hour_row].window_id),
               INTEGER(":thread", row->key.thread), INTEGER(":node", row->key.node),
               sum_parameter(":samples", row->sums.count), sum_parameter(":value", row->sums.value));
    }
    /* Subtracting a segment leaves samples of zero. */
    DB_RUN(summary->db,
           "DELETE FROM _sample "
           "WHERE window_id IN (SELECT id FROM _window WHERE segment_id = :segment_id) AND samples = 0 AND value = 0",
           INTEGER(":segment_id", summary_id));
    DB_RUN(summary->db, sql_set_summary_means, INTEGER(":segment_id", summary_id));
    DB_RUN(summary->db, sql_count_summary_rows, INTEGER(":segment_id", summary_id));
}

/* Adds `profile`, which is all of `segment`, to the summary of its service and hour. A `sign` of -1 subtracts it. */
static bool summary_rows_add(struct database *db, const struct segment_entry *segment, const struct profile *profile,
                             int sign, struct error *err)
{
    struct summary summary = {db, profile};
    int64_t summary_id = segment_find_or_add(db, segment->service, segment->hour_end, "summary");

    assert(sign == 1 || sign == -1);
    summary.leaves = arena_array(&summary.arena, profile->tree.strings.strings.count, sizeof *summary.leaves);
    if (summary.leaves && call_tree_init(&summary.tree, &summary.arena) &&
        tree_copy_init(&summary.copy, &profile->tree, &summary.tree, &summary.arena)) {
        tree_rows_load(db, summary_id, &summary.tree, TREE_WHOLE);
        struct tree_size stored = tree_size_of(&summary.tree);
        for (size_t i = 0, first = 0, end; i < profile->windows.count; i++, first = end) {
            end = profile_window_end(profile, i, first);
            add_window(&summary, i, first, end, sign);
        }
        tree_rows_save(db, summary_id, &summary.tree, stored);
        write_rows(&summary, summary_id, segment->hour_end);
    }
    bool ok = arena_check(&summary.arena, err);
    arena_release(&summary.arena);
    return ok;
}

bool seal_prepare(struct seal *seal, const char *path, struct error *err)
{
    struct database db = {0};

    ASSERT_MAY_BLOCK();
    db_connect_reader(&db, path);
    bool ok = db_check(&db, err) && segment_read(&db, &seal->segment, SEGMENT_WHOLE, &seal->arena, &seal->profile, err);
    seal->is_file_corrupt = db.is_corrupt;
    db_close(&db);
    return ok && block_encode(&seal->profile, &seal->arena, &seal->block, err);
}

static void put_block(struct database *db, int64_t id, const struct block *block)
{
    DB_RUN(db, "REPLACE INTO _block (segment_id, head, body) VALUES (:id, :head, :body)", INTEGER(":id", id),
           BLOB(":head", block->head), BLOB(":body", block->body));
}

bool store_put_sealed(struct store *store, const struct seal *seal, struct error *err)
{
    put_block(task_db(store), seal->segment.id, &seal->block);
    return summary_rows_add(task_db(store), &seal->segment, &seal->profile, 1, err);
}

/* Returns whether the segment still has the windows that were prepared. A closed segment takes no new ones, but a late
 * snapshot trims the one after it in place. A segment that was rewritten has another id, and so has no windows. */
static bool has_prepared_windows(struct database *db, const struct seal *seal)
{
    sqlite3_stmt *row = DB_QUERY(db, "SELECT start_time, end_time FROM _window WHERE segment_id = :id ORDER BY id",
                                 INTEGER(":id", seal->segment.id));

    for (size_t i = 0; i < seal->profile.windows.count; i++) {
        const struct window *window = &seal->profile.windows.items[i];
        if (!db_step(db, row) || db_time_ms(row, 0) != window->start_ms || db_time_ms(row, 1) != window->end_ms)
            return false;
    }
    return !db_step(db, row);
}

bool store_finish_seal(struct store *store, struct seal *seal, struct error *err)
{
    struct database *db = task_db(store);

    /* The service is compared because the whole file may have been replaced. */
    seal->is_done = has_prepared_windows(db, seal) &&
                    DB_RUN(db,
                           "UPDATE _segment SET state = 'sealed', row_count = 0 "
                           "WHERE id = :id AND state = 'closed' AND service = :service",
                           INTEGER(":id", seal->segment.id), TEXT(":service", seal->segment.service));
    if (!seal->is_done)
        return true;
    segment_rows_delete(db, seal->segment.id); /* The block can then reuse the pages that this frees. */
    return store_put_sealed(store, seal, err);
}

bool store_rewrite_segment(struct store *store, struct segment_entry *segment, const struct profile *stored,
                           const struct profile *changed, struct error *err)
{
    struct database *db = task_db(store);
    /* With a new id, neither another process's cached tree nor a prepared seal can be mistaken for the new contents. */
    int64_t new_id =
        db_integer(db, "UPDATE sqlite_sequence SET seq = seq + 1 WHERE name = '_segment' RETURNING seq", NULL);

    assert(changed->windows.count == stored->windows.count && "forwarding cursors count windows");
    segment_cache_remove(&store->segments, segment->id);
    segment_rows_delete(db, segment->id);
    DB_RUN(db, "UPDATE _segment SET id = :new_id WHERE id = :id", INTEGER(":id", segment->id),
           INTEGER(":new_id", new_id));
    DB_RUN(db, "UPDATE _unsent SET segment_id = :new_id WHERE segment_id = :id", INTEGER(":id", segment->id),
           INTEGER(":new_id", new_id));
    segment->id = new_id;
    if (!segment->is_sealed) {
        segment_rows_save(db, new_id, changed);
        return arena_check(changed->arena, err);
    }
    struct block block;
    if (!block_encode(changed, changed->arena, &block, err))
        return false;
    put_block(db, new_id, &block);
    return summary_rows_add(db, segment, stored, -1, err) && summary_rows_add(db, segment, changed, 1, err);
}

/* storage/upgrade.c: mappings, windows and blocks are the same in both formats, and stay where they are. Strings and
 * frames move to other tables, nodes become runs, and the samples of a window become one row.
 *
 * Rows are converted as they are, without being checked. So damage cannot hold up the upgrade, and is found afterwards
 * just as it would have been before. */
#include "storage/upgrade.h"

#include "core/log.h"
#include "storage/format_1.h"
#include "storage/internal.h"
#include "storage/sql.h"
#include "storage/tree_rows.h"

/* A step takes the next segment, and more only while they are few and small. */
#define STEP_MAX_SEGMENTS 32
#define STEP_LOG_DIVISOR 64

/* Each of the next two returns about how many bytes it has written. */

static int64_t convert_nodes(struct database *db, int64_t segment_id)
{
    struct run_writer writer = {db, segment_id};
    struct run node;

    for (sqlite3_stmt *query = format_1_query_nodes(db, segment_id); format_1_next_node(db, query, &node);)
        run_writer_add(&writer, node.first, (struct node){node.parent, node.frames[0]});
    run_writer_end(&writer);
    return writer.bytes;
}

static int64_t convert_samples(struct database *db, int64_t segment_id, bool is_summary)
{
    sqlite3_stmt *row =
        DB_QUERY(db, "SELECT id FROM _window WHERE segment_id = :id ORDER BY id", INTEGER(":id", segment_id));
    struct arena arena = {0};
    stored_sample_array samples = {0};
    int64_t bytes = 0;

    while (db_step(db, row)) {
        int64_t window_id = sqlite3_column_int64(row, 0);
        if (is_summary)
            format_1_read_samples(db,
                                  DB_QUERY(db, sql_read_summary_of_format_1, INTEGER(":segment_id", segment_id),
                                           INTEGER(":window_id", window_id)),
                                  &samples, &arena);
        else
            format_1_load_samples(db, window_id, &samples, &arena);
        db_check_arena(db, &arena);
        bytes += WINDOW_ROW_BYTES + window_samples_save(db, window_id, samples.items, samples.count);
    }
    arena_release(&arena);
    return bytes;
}

void upgrade_segment(struct database *db, int64_t segment_id)
{
    const struct parameter id[] = {INTEGER(":id", segment_id), {0}};

    if (!format_1_has_segment(db, segment_id))
        return;

    bool is_summary = db_integer(db, "SELECT state = 'summary' FROM _segment WHERE id = :id", id);
    int64_t bytes = convert_samples(db, segment_id, is_summary);
    db_run(db, sql_convert_strings, id);
    if (!is_summary) /* The samples of a summary now name their leaves directly. */
        bytes += TREE_ROW_BYTES * db_run(db, sql_convert_frames, id) + convert_nodes(db, segment_id);
    DB_RUN(db, sql_set_converted_size, id[0], INTEGER(":bytes", bytes));
    format_1_delete_segment(db, segment_id);
}

bool store_upgrade_step(struct store *store)
{
    struct database *db = task_db(store);
    int64_t left_bytes = policy_log_bytes(&store->policy) / STEP_LOG_DIVISOR;

    if (!format_1_has_tables(db))
        return false;
    for (size_t count = 0; count < STEP_MAX_SEGMENTS && !db->failed; count++) {
        int64_t id = db_integer(db, "SELECT max(segment_id) FROM _unconverted", NULL);
        if (!id) {
            db_end_queries(db);
            format_1_drop_tables(db);
            break;
        }
        left_bytes -= DB_INTEGER(db, "SELECT bytes FROM _segment WHERE id = :id", INTEGER(":id", id));
        if (count && left_bytes < 0)
            break;
        upgrade_segment(db, id);
    }
    return true;
}

struct progress {
    bool has_worked;
    int64_t left_count;
};

static bool run_step(struct store *store, void *context, struct error *err)
{
    struct progress *progress = context;

    progress->has_worked = store_upgrade_step(store);
    progress->left_count = format_1_unconverted_count(task_db(store));
    return true;
}

bool upgrade_finish(struct writer *writer, struct error *err)
{
    struct progress progress = {true};
    bool ok = true;

    while (ok && progress.has_worked) {
        ok = writer_run(writer, run_step, &progress, err);
        if (progress.left_count)
            log_progress("upgrading the database: %lld segments are left", (long long)progress.left_count);
    }
    log_progress_end();
    return ok;
}

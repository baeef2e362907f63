#include "storage/window_rows.h"

#include "storage/packed_rows.h"
#include "storage/sql.h"

struct series series_row_read(sqlite3_stmt *row, struct profile *profile)
{
    struct series series = {.has_counts = sqlite3_column_int(row, 7) != 0};
    uint32_t *texts[] = {&series.service, &series.instance, &series.labels, &series.event, &series.unit};

    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = string_table_add(&profile->tree.strings, db_text(row, (int)i + 1));
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        if (strcmp(db_text(row, 6), kind_names[kind]) == 0)
            series.kind = kind;
    return series;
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
    sqlite3_stmt *row = db_start(db, sql_find_series, key);

    if (db_step(db, row))
        return sqlite3_column_int64(row, 0);
    return add && db_run(db, sql_add_series, key) ? sqlite3_last_insert_rowid(db->connection) : 0;
}

void window_rows_load(struct database *db, sqlite3_stmt *row, uint32_t series, const struct tree_size *stored,
                      struct profile *profile)
{
    struct window window = {.series = series,
                            .start_ms = db_time_ms(row, 2),
                            .end_ms = db_time_ms(row, 3),
                            .idle = sqlite3_column_int(row, 6),
                            .period_ns = sqlite3_column_int64(row, 7)};

    window.observed_start_ms = window.start_ms + sqlite3_column_int(row, 4);
    window.observed_end_ms = window.end_ms + sqlite3_column_int(row, 5);
    uint32_t index = profile_add_window(profile, &window);
    if (index != NO_ID && !stored)
        array_add(profile->arena, &profile->samples,
                  (struct sample){index, 0, 0, sqlite3_column_int64(row, 8), sqlite3_column_int64(row, 9)});
    if (index != NO_ID && stored && !window.idle)
        packed_samples_load(db, sqlite3_column_int64(row, 0), index, stored, profile);
}

int64_t window_row_add(struct database *db, int64_t segment_id, int64_t series_id, const struct window *window,
                       struct amount total)
{
    DB_RUN(db, sql_add_window, INTEGER(":segment_id", segment_id), INTEGER(":series_id", series_id),
           TIME(":start_time", window->start_ms), TIME(":end_time", window->end_ms),
           INTEGER(":observed_start_offset", window->observed_start_ms - window->start_ms),
           INTEGER(":observed_end_offset", window->observed_end_ms - window->end_ms), INTEGER(":idle", window->idle),
           INTEGER(":period_ns", window->period_ns), INTEGER(":samples", total.count), INTEGER(":value", total.value));
    return sqlite3_last_insert_rowid(db->connection);
}

void window_rows_save(struct database *db, int64_t segment_id, int64_t series_id, const struct window *window,
                      const struct sample *samples, size_t sample_count)
{
    struct row_batch rows = {db, sql_add_sample};
    struct amount total = {0};

    for (size_t i = 0; i < sample_count; i++)
        amount_add(&total, (struct amount){samples[i].value, samples[i].count});
    int64_t window_id = window_row_add(db, segment_id, series_id, window, total);
    for (size_t i = 0; i < sample_count; i++)
        DB_BATCH_ADD(&rows, window_id, samples[i].thread, samples[i].node, samples[i].count, samples[i].value);
    db_batch_end(&rows);
    if (!window->idle)
        packed_samples_save(db, window_id, samples, sample_count);
}

void segment_rows_save(struct database *db, int64_t segment_id, const struct profile *profile)
{
    tree_rows_save(db, segment_id, &profile->tree, (struct tree_size){1, 1, 1, 1});
    packed_tree_save(db, segment_id, &profile->tree, (struct tree_size){1, 1, 1, 1});
    for (size_t i = 0, first = 0, end; i < profile->windows.count; i++, first = end) {
        end = profile_window_end(profile, i, first);
        window_rows_save(db, segment_id, series_row_find(db, profile, profile_window_series(profile, i), true),
                         &profile->windows.items[i], end > first ? &profile->samples.items[first] : NULL, end - first);
    }
}

void segment_rows_delete(struct database *db, int64_t segment_id)
{
    static const char *const statements[] = {sql_delete_packed_samples, sql_delete_packed_tree, sql_delete_samples,
                                             sql_delete_windows,        sql_delete_nodes,       sql_delete_frames,
                                             sql_delete_mappings,       sql_delete_strings,     sql_delete_block};

    for (size_t i = 0; i < COUNT_OF(statements); i++)
        DB_RUN(db, statements[i], INTEGER(":segment_id", segment_id));
}

/* Writes a profile as windows and samples, into the segment of each hour that it touches. */
#include <stdlib.h>

#include "storage/internal.h"
#include "storage/window_rows.h"

/* A window with the place of its samples in the profile. */
struct placed_window {
    int64_t hour_end;
    size_t window, first_sample, sample_count;
};

struct profile_writer {
    struct database *db;
    struct profile *profile;
    const struct store_options *options;
    struct arena scratch;
    int64_t *series_ids; /* 0 until needed. */
    ARRAY(struct sample) translated;
};

bool store_overlaps(struct store *store, const struct profile *profile, size_t window)
{
    int64_t series_id = series_row_find(&store->db, profile, profile_window_series(profile, window), false);

    return series_id &&
           db_step(&store->db, DB_QUERY(&store->db, sql_find_overlapping_window, INTEGER(":series_id", series_id),
                                        TIME(":start_time", profile->windows.items[window].start_ms),
                                        TIME(":end_time", profile->windows.items[window].end_ms)));
}

/* Two snapshots that stood for the same time would both count in the mean, as if they came from two processes. */
static void fit_gauge(struct database *db, int64_t series_id, struct window *window)
{
    const struct parameter span[] = {INTEGER(":series_id", series_id),
                                     TIME(":start_time", window->start_ms),
                                     TIME(":end_time", window->end_ms),
                                     {0}};
    sqlite3_stmt *row = db_start(db, sql_find_previous_gauge, span);

    if (db_step(db, row))
        window->start_ms = window->observed_start_ms = db_time_ms(row, 0);
    db_run(db, sql_trim_next_gauge, span);
}

static int compare_thread_then_node(const void *left, const void *right)
{
    const struct sample *a = left, *b = right;

    return a->thread != b->thread ? COMPARE(a->thread, b->thread) : COMPARE(a->node, b->node);
}

/* Leaves the samples with the segment's ids, in the order of their key, so that the rows are appended. */
static void translate_samples(struct profile_writer *writer, const struct placed_window *placed, struct tree_copy *copy)
{
    writer->translated.count = 0;
    for (size_t i = 0; i < placed->sample_count; i++) {
        struct sample sample = writer->profile->samples.items[placed->first_sample + i];
        sample.thread = tree_copy_string(copy, sample.thread);
        sample.node = tree_copy_node(copy, sample.node);
        array_add(&writer->scratch, &writer->translated, sample);
    }
    if (writer->translated.count)
        qsort(writer->translated.items, writer->translated.count, sizeof(struct sample), compare_thread_then_node);
}

static void write_window(struct profile_writer *writer, const struct placed_window *placed, int64_t segment_id,
                         struct tree_copy *copy)
{
    struct database *db = writer->db;
    struct window window = writer->profile->windows.items[placed->window];
    const struct series *series = &writer->profile->series.items[window.series];
    int64_t *series_id = &writer->series_ids[window.series];

    if (!*series_id)
        *series_id = series_row_find(db, writer->profile, series, true);
    if (series->kind == KIND_GAUGE && writer->options->may_overlap)
        fit_gauge(db, *series_id, &window);

    translate_samples(writer, placed, copy);
    window_rows_save(db, segment_id, *series_id, &window, writer->translated.items, writer->translated.count);
}

static bool write_hour(struct profile_writer *writer, struct segment_cache *cache, const struct placed_window *windows,
                       size_t count, struct error *err)
{
    struct segment *segment = segments_take(cache, writer->db, writer->profile->origin.service, windows->hour_end, err);
    struct arena scratch = {0};
    struct tree_copy copy;
    size_t sample_count = 0;

    if (!segment)
        return false;
    bool can_copy = tree_copy_init(&copy, &writer->profile->tree, &segment->tree, &scratch);
    for (size_t i = 0; can_copy && i < count; i++) {
        write_window(writer, &windows[i], segment->id, &copy);
        sample_count += windows[i].sample_count + 1;
    }
    bool ok = arena_check(&scratch, err) && segments_put(cache, writer->db, segment, sample_count, err);
    arena_release(&scratch);
    return ok;
}

static int compare_hours(const void *left, const void *right)
{
    const struct placed_window *a = left, *b = right;

    return a->hour_end != b->hour_end ? COMPARE(a->hour_end, b->hour_end) : COMPARE(a->window, b->window);
}

static bool write_hours(struct profile_writer *writer, struct segment_cache *cache, struct error *err)
{
    const struct profile *profile = writer->profile;
    size_t count = profile->windows.count;
    struct placed_window *windows = arena_array(&writer->scratch, count, sizeof *windows);

    writer->series_ids = arena_array(&writer->scratch, profile->series.count, sizeof *writer->series_ids);
    if (!windows || !writer->series_ids)
        return arena_error(&writer->scratch, err);
    for (size_t i = 0, first = 0; i < count; first += windows[i++].sample_count)
        windows[i] = (struct placed_window){hour_end_of(profile->windows.items[i].end_ms), i, first,
                                            profile_window_end(profile, i, first) - first};
    qsort(windows, count, sizeof *windows, compare_hours);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && windows[end].hour_end == windows[first].hour_end)
            end++;
        if (!write_hour(writer, cache, windows + first, end - first, err))
            return false;
    }
    return arena_check(&writer->scratch, err);
}

bool store_add_profile(struct store *store, struct profile *profile, const struct store_options *options,
                       struct error *err)
{
    struct profile_writer writer = {.db = &store->db, .profile = profile, .options = options};
    bool ok = cardinality_limit(&store->db, profile, options->sample_labels, err) &&
              write_hours(&writer, &store->segments, err);

    arena_release(&writer.scratch);
    return ok;
}

/* Writes a profile as windows and samples, into the segment of each hour that it touches. */
#include <stdlib.h>

#include "storage/internal.h"
#include "storage/usage.h"
#include "storage/window_rows.h"

/* A window with the place of its samples in the profile. */
struct placed_window {
    int64_t hour_end;
    size_t window, first_sample, sample_count;
};

struct profile_writer {
    struct database *db;
    const struct profile *profile;
    const char *service;
    struct arena scratch;
    int64_t *series_ids; /* 0 until needed. */
    ARRAY(struct sample) translated;
};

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
    samples_sort(writer->translated.items, writer->translated.count);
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

    translate_samples(writer, placed, copy);
    window_rows_save(db, segment_id, *series_id, &window, writer->translated.items, writer->translated.count);
}

static bool write_hour(struct profile_writer *writer, struct segment_cache *cache, const struct placed_window *windows,
                       size_t count, struct error *err)
{
    struct segment *segment = segments_take(cache, writer->db, writer->service, windows->hour_end, err);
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
    outbox_note_windows(writer->db, segment->id, count);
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
        /* A long recording comes in parts, so that a segment that is full can close between them. */
        for (size_t rows = 0; end < count && windows[end].hour_end == windows[first].hour_end &&
                              (rows < (size_t)cache->max_rows / 16 || !rows);)
            rows += windows[end++].sample_count + 1;
        if (!write_hour(writer, cache, windows + first, end - first, err))
            return false;
    }
    return arena_check(&writer->scratch, err);
}

bool store_copy_windows(struct store *store, const struct profile *profile, const char *service, struct error *err)
{
    struct profile_writer writer = {.db = &store->db, .profile = profile, .service = service};
    bool ok = write_hours(&writer, &store->segments, err);

    arena_release(&writer.scratch);
    return ok;
}

static bool fit_gauges(struct store *store, struct profile *profile, struct error *err)
{
    for (size_t i = 0; i < profile->windows.count; i++)
        if (profile_window_series(profile, i)->kind == KIND_GAUGE &&
            !overlaps_fit_gauge(store, profile, &profile->windows.items[i], err))
            return false;
    return true;
}

/* Upkeep keeps some room free, so only a burst or a very large profile meets this. */
static bool check_room(struct store *store, int64_t before_bytes, struct error *err)
{
    int64_t bytes = usage_used_bytes(&store->db), limit_bytes = policy_file_bytes(&store->policy);

    if (bytes <= MAX(limit_bytes, before_bytes))
        return true;
    if (bytes - before_bytes > limit_bytes / 2)
        return error_set(err, ERROR_INPUT, "it would take %s, which is too much of max_size",
                         unit_label((double)(bytes - before_bytes), UNIT_BYTES, "auto").text);
    store->refused_bytes = MAX(store->refused_bytes, bytes - before_bytes);
    return error_set(err, ERROR_SYSTEM, "database %s: it has reached max_size; room is being made", store->name);
}

bool store_add_profile(struct store *store, struct profile *profile, const struct store_options *options,
                       struct error *err)
{
    int64_t before_bytes = store->is_exclusive ? usage_used_bytes(&store->db) : 0;
    bool ok = store_has_room_in_log(store, err) &&
              cardinality_limit(&store->db, profile, options->sample_labels, err) &&
              (!options->may_overlap || fit_gauges(store, profile, err)) &&
              store_copy_windows(store, profile, profile->origin.service, err) &&
              (!store->is_exclusive || check_room(store, before_bytes, err));

    store->has_added_profile |= ok && !store->db.failed;
    return ok;
}

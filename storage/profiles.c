/* storage/profiles.c: adds a profile to the store. store_add_profile(), at the end of this file, has these steps:
 *
 * 1. Thread names, label values and attribute values beyond the hour's limits are replaced (storage/cardinality.h).
 * 2. A gauge snapshot that comes late is fitted between the stored snapshots of its series, in any tier.
 * 3. The windows are sorted by hour, and each hour's are appended to the open segment of that service and hour.
 * 4. If the file has grown past its limit, the task fails, which undoes all of it. */
#include <stdlib.h>

#include "storage/cardinality.h"
#include "storage/internal.h"
#include "storage/rewriting.h"

/* A sample with a deep stack that is new adds about this much to a segment's weight. */
#define NEW_STACK_WEIGHT 4096

/* A filter that takes only the series equal to `series`, which belongs to `profile`. */
struct same_series {
    struct series_filter filter;
    const struct profile *profile;
    const struct series *series;
};

/* The service is not compared, because only segments of the right service are read. */
static bool is_same_series(const struct series_filter *filter, const struct profile *profile,
                           const struct series *series)
{
    const struct same_series *same = (const struct same_series *)filter;
    const struct series *wanted = same->series;
    const uint32_t pairs[][2] = {{series->instance, wanted->instance},
                                 {series->labels, wanted->labels},
                                 {series->event, wanted->event},
                                 {series->unit, wanted->unit}};

    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        if (strcmp(profile_string(profile, pairs[i][0]), profile_string(same->profile, pairs[i][1])) != 0)
            return false;
    return series->kind == wanted->kind && series->has_counts == wanted->has_counts;
}

static struct same_series same_series_as(const struct profile *profile, const struct window *window)
{
    return (struct same_series){{.includes = is_same_series}, profile, &profile->series.items[window->series]};
}

/* How the sealed windows of a series lie in relation to a new window. */
struct neighbours {
    bool overlaps;
    int64_t previous_end_ms;    /* This is the latest end within the new window, or else the new window's start. */
    struct segment_entry after; /* This segment has a window that spans the new window's end. Its id is 0 for none. */
    bool is_thinned_away;       /* A thinned window stands for the new window's end, and cannot make room for it. */
};

/* SQL cannot see the windows in a block, so this decodes the heads of the blocks nearby. It looks at windows that end
 * up to an hour after the new one. A block that cannot be read counts as having no windows. */
static struct neighbours find_sealed(struct database *db, const struct same_series *same, const struct window *window,
                                     struct arena *arena)
{
    struct segment_request request = {READ_TOTALS, {window->start_ms, window->end_ms + HOUR_MS}, &same->filter};
    segment_entry_array segments = segments_list(db, request.range, same->profile->origin.service, arena);
    struct neighbours found = {.previous_end_ms = window->start_ms};

    for (size_t i = 0; i < segments.count && !db->failed; i++) {
        struct arena scratch = {0};
        struct profile stored;
        struct error ignored;
        bool is_read =
            segments.items[i].is_sealed && segment_read(db, &segments.items[i], &request, &scratch, &stored, &ignored);
        for (size_t j = 0; is_read && j < stored.windows.count; j++) {
            const struct window *other = &stored.windows.items[j];
            found.overlaps |= other->start_ms < window->end_ms;
            if (other->end_ms < window->end_ms)
                found.previous_end_ms = MAX(found.previous_end_ms, other->end_ms);
            if (other->start_ms < window->end_ms && other->end_ms > window->end_ms)
                found.after = segments.items[i];
            found.is_thinned_away |=
                other->is_thinned && other->start_ms < window->end_ms && other->end_ms >= window->end_ms;
        }
        arena_release(&scratch);
    }
    return found;
}

bool store_overlaps(struct store *store, const struct profile *profile, size_t index, struct time_range span)
{
    struct database *db = task_db(store);
    const struct window *window =
        &(struct window){profile->windows.items[index].series, .start_ms = span.from_ms, .end_ms = span.to_ms};
    struct same_series same = same_series_as(profile, window);
    int64_t series_id = series_row_find(db, profile, same.series, false);
    struct arena arena = {0};

    if (!series_id)
        return false;
    /* The test of covered_ms leaves out the windows of summaries, here and below. */
    sqlite3_stmt *plain = DB_QUERY(db,
                                   "SELECT 1 FROM _window "
                                   "WHERE end_time > :start_time AND start_time < :end_time AND series_id = :series_id "
                                   "AND covered_ms IS NULL LIMIT 1",
                                   INTEGER(":series_id", series_id), TIME(":start_time", window->start_ms),
                                   TIME(":end_time", window->end_ms));
    bool overlaps = db_step(db, plain) || find_sealed(db, &same, window, &arena).overlaps;
    arena_release(&arena);
    return overlaps;
}

/* Makes the windows of a series that span `end_ms` start there. */
struct trim {
    const struct same_series *same;
    int64_t end_ms;
};

static bool trim_part(void *context, const struct profile *stored, struct arena *arena, struct profile *changed,
                      struct error *err)
{
    const struct trim *trim = context;

    *changed = *stored;
    changed->windows.items = arena_array(arena, stored->windows.count, sizeof *stored->windows.items);
    if (!changed->windows.items)
        return arena_error(arena, err);
    for (size_t i = 0; i < stored->windows.count; i++) {
        struct window *window = &changed->windows.items[i];
        *window = stored->windows.items[i];
        if (window->start_ms < trim->end_ms && window->end_ms > trim->end_ms &&
            is_same_series(&trim->same->filter, stored, &stored->series.items[window->series]))
            window->start_ms = window->observed_start_ms = trim->end_ms;
    }
    return true;
}

/* A damaged segment is left alone. */
static bool trim_sealed(struct store *store, struct segment_entry *segment, struct trim trim, struct error *err)
{
    if (!segment_check(&store->db, segment, err))
        return err->kind == ERROR_DAMAGE;
    return store_rewrite_segment(store, segment, trim_part, &trim, err);
}

/* Returns the latest end of a plain window of the series within `span`, or else `otherwise_ms`. */
static int64_t find_previous_end_ms(struct database *db, int64_t series_id, struct time_range span,
                                    int64_t otherwise_ms)
{
    sqlite3_stmt *previous =
        DB_QUERY(db,
                 "SELECT end_time FROM _window "
                 "WHERE end_time > :start_time AND end_time < :end_time AND series_id = :series_id "
                 "AND covered_ms IS NULL ORDER BY end_time DESC LIMIT 1",
                 INTEGER(":series_id", series_id), TIME(":start_time", span.from_ms), TIME(":end_time", span.to_ms));

    return db_step(db, previous) ? db_time_ms(previous, 0) : otherwise_ms;
}

int64_t store_previous_end_ms(struct store *store, const struct profile *profile, size_t index, int64_t within_ms)
{
    struct database *db = task_db(store);
    int64_t end_ms = profile->windows.items[index].end_ms;
    int64_t series_id = series_row_find(db, profile, profile_window_series(profile, index), false);

    return series_id ? find_previous_end_ms(db, series_id, (struct time_range){end_ms - within_ms, end_ms}, end_ms)
                     : end_ms;
}

/* Two snapshots that stood for the same time would both count in a mean, as if they came from two processes. So this
 * makes `window`, a gauge of `profile`, start where the previous snapshot ends, and makes the next stored snapshot
 * start where `window` ends. */
static bool fit_gauge(struct store *store, const struct profile *profile, struct window *window, struct error *err)
{
    struct database *db = task_db(store);
    struct same_series same = same_series_as(profile, window);
    struct arena arena = {0};
    struct neighbours sealed = find_sealed(db, &same, window, &arena);
    int64_t series_id = series_row_find(db, profile, same.series, false);

    window->start_ms = find_previous_end_ms(db, series_id, (struct time_range){sealed.previous_end_ms, window->end_ms},
                                            sealed.previous_end_ms);
    if (sealed.is_thinned_away)
        window->start_ms = window->end_ms;
    window->observed_start_ms = window->start_ms;
    /* The 3600 seconds only bound the search for the next snapshot. */
    DB_RUN(db,
           "UPDATE _window SET start_time = :end_time "
           "WHERE end_time > :end_time AND end_time <= :end_time + 3600 AND start_time < :end_time "
           "AND series_id = :series_id AND covered_ms IS NULL",
           INTEGER(":series_id", series_id), TIME(":end_time", window->end_ms));
    bool ok = db_check(db, err);
    if (ok && sealed.after.id && !sealed.is_thinned_away)
        ok = trim_sealed(store, &sealed.after, (struct trim){&same, window->end_ms}, err);
    arena_release(&arena);
    return ok;
}

/* A thinned window also stands for the pauses between its snapshots, so it can overlap one that others would not. */
static bool is_in_thinned_day(struct database *db, const char *service, const struct window *window)
{
    int64_t hour_end = hour_end_of(window->end_ms);

    return DB_INTEGER(
        db,
        "SELECT 1 FROM _segment WHERE hour_end > (:hour_end - 1) / 86400 * 86400 AND hour_end <= :hour_end "
        "AND service = :service AND state = 'thinned'",
        INTEGER(":hour_end", hour_end), TEXT(":service", service));
}

static bool fit_gauges(struct store *store, struct profile *profile, bool may_overlap, struct error *err)
{
    for (size_t i = 0; i < profile->windows.count; i++) {
        struct window *window = &profile->windows.items[i];
        bool needs_fitting = profile_window_series(profile, i)->kind == KIND_GAUGE &&
                             (may_overlap || is_in_thinned_day(task_db(store), profile->origin.service, window));
        if (needs_fitting && !fit_gauge(store, profile, window, err))
            return false;
    }
    return true;
}

/* A window, with its hour and the place of its samples in the profile. */
struct placed_window {
    int64_t hour_end;
    size_t window, first_sample, sample_count;
};

struct profile_writer {
    struct database *db;
    const struct profile *profile;
    const char *service;
    struct arena scratch;
    int64_t *series_ids;     /* This has the row id of each of the profile's series, or 0 until it is needed. */
    sample_array translated; /* These are a window's samples, with the segment's ids. */
};

/* Returns about how many bytes the window takes. */
static int64_t write_window(struct profile_writer *writer, const struct placed_window *placed, int64_t segment_id,
                            struct tree_copy *copy)
{
    struct database *db = writer->db;
    struct window window = writer->profile->windows.items[placed->window];
    const struct series *series = &writer->profile->series.items[window.series];
    int64_t *series_id = &writer->series_ids[window.series];

    if (!*series_id)
        *series_id = series_row_find(db, writer->profile, series, true);

    writer->translated.count = 0;
    for (size_t i = 0; i < placed->sample_count; i++)
        array_add(&writer->scratch, &writer->translated,
                  sample_translate(copy, writer->profile->samples.items[placed->first_sample + i]));
    return window_rows_save(db, segment_id, *series_id, &window, writer->translated.items, writer->translated.count);
}

/* Appends `count` windows of one hour to that hour's open segment. */
static bool write_hour(struct profile_writer *writer, struct segment_cache *cache, const struct placed_window *windows,
                       size_t count, struct error *err)
{
    struct open_segment *segment = segment_begin_append(cache, writer->db, writer->service, windows->hour_end, err);
    struct arena scratch = {0};
    struct tree_copy copy;
    struct appended appended = {count, .profile_nodes = writer->profile->tree.nodes.count};

    if (!segment)
        return false;
    bool can_copy = tree_copy_init(&copy, &writer->profile->tree, &segment->tree, &scratch);
    for (size_t i = 0; can_copy && i < count; i++) {
        appended.bytes += write_window(writer, &windows[i], segment->id, &copy);
        appended.sample_count += windows[i].sample_count;
    }
    outbox_add_windows(writer->db, segment->id, count);
    bool ok = arena_check(&scratch, err) && segment_end_append(cache, writer->db, segment, appended, err);
    arena_release(&scratch);
    return ok;
}

static int compare_hours(const void *left, const void *right)
{
    const struct placed_window *a = left, *b = right;

    return a->hour_end != b->hour_end ? COMPARE(a->hour_end, b->hour_end) : COMPARE(a->window, b->window);
}

/* Returns the end of the run of windows, from `first`, that is appended in one go. A run stays within one hour, and
 * ends when its samples may take a good part of a segment, so that a full one can close in the middle of a long
 * recording. */
static size_t find_run_end(const struct placed_window *windows, size_t count, size_t first,
                           const struct segment_cache *cache)
{
    size_t end = first, rows = 0, most_rows = (size_t)MIN(cache->max_weight, 4 * cache->max_bytes) / NEW_STACK_WEIGHT;

    do {
        rows += windows[end].sample_count + 1;
        end++;
    } while (end < count && windows[end].hour_end == windows[first].hour_end && rows < most_rows);
    return end;
}

static bool write_hours(struct profile_writer *writer, struct segment_cache *cache, struct error *err)
{
    const struct profile *profile = writer->profile;
    size_t count = profile->windows.count, next_sample = 0;
    struct placed_window *windows = arena_array(&writer->scratch, count, sizeof *windows);

    writer->series_ids = arena_array(&writer->scratch, profile->series.count, sizeof *writer->series_ids);
    if (!windows || !writer->series_ids)
        return arena_error(&writer->scratch, err);
    for (size_t i = 0; i < count; i++) {
        size_t end = profile_window_end(profile, i, next_sample);
        windows[i] = (struct placed_window){
            .hour_end = hour_end_of(profile->windows.items[i].end_ms),
            .window = i,
            .first_sample = next_sample,
            .sample_count = end - next_sample,
        };
        next_sample = end;
    }
    assert(next_sample == profile->samples.count && "the samples are sorted by window");

    qsort(windows, count, sizeof *windows, compare_hours);
    for (size_t first = 0, end; first < count; first = end) {
        end = find_run_end(windows, count, first, cache);
        if (!write_hour(writer, cache, windows + first, end - first, err))
            return false;
    }
    return arena_check(&writer->scratch, err);
}

bool store_copy_windows(struct store *store, const struct profile *profile, const char *service, struct error *err)
{
    struct profile_writer writer = {.db = task_db(store), .profile = profile, .service = service};

    if (profile_is_thinned(profile))
        return store_add_thinned(store, profile, service, err);
    bool ok = write_hours(&writer, &store->segments, err);

    arena_release(&writer.scratch);
    return ok;
}

/* Fails if the profile just written has grown the file past its hard limit. Maintenance keeps some space free, so only
 * a burst or a very large profile gets here. A profile that takes over half of the limit is refused for good. */
static bool check_size_limit(struct store *store, int64_t before_bytes, struct error *err)
{
    int64_t bytes = storage_used_bytes(&store->db), limit_bytes = policy_file_bytes(&store->policy);

    if (bytes <= MAX(limit_bytes, before_bytes))
        return true;
    if (bytes - before_bytes > limit_bytes / 2)
        return error_set(err, ERROR_INPUT, "it would take %s, which is too much of max_size",
                         size_label(bytes - before_bytes).text);
    store->refused_bytes = MAX(store->refused_bytes, bytes - before_bytes);
    return error_set(err, ERROR_SYSTEM, "database %s: it has reached max_size; space is being freed", store->name);
}

bool store_add_profile(struct store *store, struct profile *profile, const struct store_options *options,
                       struct error *err)
{
    struct database *db = task_db(store);
    int64_t before_bytes = store->is_exclusive ? storage_used_bytes(db) : 0;

    if (!store_check_log_space(store, err) || !cardinality_limit(db, profile, options->sample_labels, err))
        return false;
    if (!fit_gauges(store, profile, options->may_overlap, err))
        return false;
    if (!store_copy_windows(store, profile, profile->origin.service, err))
        return false;
    if (store->is_exclusive && !check_size_limit(store, before_bytes, err))
        return false;
    if (!db->failed)
        store->uncommitted.has_profile = true;
    return true;
}

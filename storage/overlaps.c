/* Where a window that comes late meets those of its series that are stored already, in either tier. */
#include "storage/internal.h"
#include "storage/sealing.h"
#include "storage/window_rows.h"

struct same_series {
    struct series_filter filter;
    const struct profile *profile;
    const struct series *series;
};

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

/* What the sealed windows of a series have to do with a new one. */
struct neighbours {
    bool overlaps;
    int64_t previous_end_ms;    /* Of the latest that ends within it. */
    struct segment_entry after; /* With one that reaches back past its end, unless the id is 0. */
};

/* The hour only bounds the search. What is damaged has no windows. */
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
        }
        arena_release(&scratch);
    }
    return found;
}

static struct same_series same_series_as(const struct profile *profile, const struct window *window)
{
    return (struct same_series){{.includes = is_same_series}, profile, &profile->series.items[window->series]};
}

bool store_overlaps(struct store *store, const struct profile *profile, size_t index)
{
    const struct window *window = &profile->windows.items[index];
    struct same_series same = same_series_as(profile, window);
    int64_t series_id = series_row_find(&store->db, profile, same.series, false);
    struct arena arena = {0};
    bool overlaps =
        series_id &&
        (db_step(&store->db, DB_QUERY(&store->db, sql_find_overlapping_window, INTEGER(":series_id", series_id),
                                      TIME(":start_time", window->start_ms), TIME(":end_time", window->end_ms))) ||
         find_sealed(&store->db, &same, window, &arena).overlaps);

    arena_release(&arena);
    return overlaps;
}

static bool trim_sealed(struct store *store, struct segment_entry *segment, const struct same_series *same,
                        int64_t end_ms, struct arena *arena, struct error *err)
{
    struct profile stored;

    if (!segment_read(&store->db, segment, SEGMENT_WHOLE, arena, &stored, err))
        return err->kind == ERROR_DAMAGE;
    struct profile changed = stored;
    changed.windows.items = arena_array(arena, stored.windows.count, sizeof *stored.windows.items);
    if (!changed.windows.items)
        return arena_error(arena, err);
    for (size_t i = 0; i < stored.windows.count; i++) {
        struct window *window = &changed.windows.items[i];
        *window = stored.windows.items[i];
        if (window->start_ms < end_ms && window->end_ms > end_ms &&
            is_same_series(&same->filter, &stored, &stored.series.items[window->series]))
            window->start_ms = window->observed_start_ms = end_ms;
    }
    return store_rewrite_segment(store, segment, &stored, &changed, err);
}

bool overlaps_fit_gauge(struct store *store, const struct profile *profile, struct window *window, struct error *err)
{
    struct database *db = &store->db;
    struct same_series same = same_series_as(profile, window);
    struct arena arena = {0};
    struct neighbours sealed = find_sealed(db, &same, window, &arena);
    const struct parameter span[] = {INTEGER(":series_id", series_row_find(db, profile, same.series, false)),
                                     TIME(":start_time", sealed.previous_end_ms),
                                     TIME(":end_time", window->end_ms),
                                     {0}};
    sqlite3_stmt *row = db_start(db, sql_find_previous_gauge, span);

    window->start_ms = window->observed_start_ms = db_step(db, row) ? db_time_ms(row, 0) : sealed.previous_end_ms;
    db_run(db, sql_trim_next_gauge, span);
    bool ok = db_check(db, err) &&
              (!sealed.after.id || trim_sealed(store, &sealed.after, &same, window->end_ms, &arena, err));
    arena_release(&arena);
    return ok;
}

/* storage/catalog.c: implements reader_catalog() of storage/reader.h. It reads only the totals of each window, and
 * widens one window for each series to span them all. */
#include <stdlib.h>

#include "storage/reader.h"

/* The period of a catalog's window until a window with a value has been seen. */
#define NO_PERIOD_YET (-1)

struct catalog_builder {
    struct consumer consumer;
    struct profile *catalog; /* Its window n belongs to its series n, until the windows are sorted. */
};

/* Widens a catalog's window `span` to cover `window`, whose total is `value`. Idle windows count only while there are
 * no others. The smallest period is kept, so one window without a period makes it 0. */
static void widen(struct window *span, const struct window *window, int64_t value)
{
    if (span->idle && !window->idle) {
        span->start_ms = window->start_ms;
        span->end_ms = window->end_ms;
        span->idle = false;
    } else if (span->idle == window->idle) {
        span->start_ms = MIN(span->start_ms, window->start_ms);
        span->end_ms = MAX(span->end_ms, window->end_ms);
    }
    if (!window->idle &&
        window->observed_end_ms - window->observed_start_ms > span->observed_end_ms - span->observed_start_ms) {
        span->observed_start_ms = window->observed_start_ms;
        span->observed_end_ms = window->observed_end_ms;
    }
    span->is_thinned |= window->is_thinned;
    if (value)
        span->period_ns = span->period_ns < 0 ? window->period_ns : MIN(span->period_ns, window->period_ns);
}

/* `part` was read with READ_TOTALS, so its sample n has the totals of its window n. */
static bool add_to_catalog(struct consumer *consumer, const struct profile *part, struct error *err)
{
    struct profile *catalog = ((struct catalog_builder *)consumer)->catalog;
    /* For each series of the part, this has its id in the catalog plus 1, or 0 until it is copied. */
    uint32_t *ids = arena_array(part->arena, part->series.count, sizeof *ids);

    for (size_t i = 0; ids && i < part->windows.count && !catalog->arena->failure; i++) {
        const struct window *window = &part->windows.items[i];
        uint32_t *id = &ids[window->series];
        if (!*id)
            *id = profile_copy_series(catalog, part, part->series.items[window->series]) + 1;
        if (*id > catalog->windows.count)
            profile_add_window(catalog, &(struct window){.series = *id - 1,
                                                         .idle = true,
                                                         .start_ms = window->start_ms,
                                                         .end_ms = window->end_ms,
                                                         .period_ns = NO_PERIOD_YET});
        if (!catalog->arena->failure)
            widen(&catalog->windows.items[*id - 1], window, part->samples.items[i].value);
    }
    return arena_check(part->arena, err) && arena_check(catalog->arena, err);
}

/* Orders a catalog's windows by the texts of their series. */
static int compare_series(const void *left, const void *right, void *context)
{
    const struct profile *catalog = context;
    const struct series *a = &catalog->series.items[((const struct window *)left)->series];
    const struct series *b = &catalog->series.items[((const struct window *)right)->series];
    const uint32_t pairs[][2] = {{a->service, b->service},
                                 {a->instance, b->instance},
                                 {a->labels, b->labels},
                                 {a->event, b->event},
                                 {a->unit, b->unit}};

    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        if (pairs[i][0] != pairs[i][1])
            return strcmp(profile_string(catalog, pairs[i][0]), profile_string(catalog, pairs[i][1]));
    return COMPARE(a, b);
}

static bool includes_events(const struct series_filter *filter, const struct profile *profile,
                            const struct series *series)
{
    return series->kind != KIND_METRIC;
}

bool reader_catalog(struct reader *reader, struct time_range range, const char *service, struct profile *catalog,
                    struct error *err)
{
    struct catalog_builder catalog_builder = {{add_to_catalog}, catalog};
    struct series_filter filter = {.service = service, .includes = includes_events};

    if (!reader_read(reader, &(struct segment_request){READ_TOTALS, range, &filter}, &catalog_builder.consumer, err))
        return false;
    /* A series with no value needs no period, so NO_PERIOD_YET becomes 1, which does not count as a missing one. */
    for (size_t i = 0; i < catalog->windows.count; i++)
        catalog->windows.items[i].period_ns = llabs(catalog->windows.items[i].period_ns);
    if (catalog->windows.count)
        qsort_r(catalog->windows.items, catalog->windows.count, sizeof(struct window), compare_series, catalog);
    return true;
}

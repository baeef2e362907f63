/* query/gauge_files.c: the files of one event count as successive snapshots of one process.
 *
 * If all state their own times, at least a second apart, each stands for the time since the one before. Otherwise their
 * times mean nothing: they were copied together, or taken from several processes at once. Then all get equally long
 * windows, and are moved back in time as far as is needed to keep those apart. */
#include "query/gauge_files.h"

#include <stdlib.h>

#include "ingest/pipeline.h"

/* One gauge window. A file has several for one event if sample labels have split it, or if it is a recording. */
struct gauge {
    uint32_t event;
    const struct merged_file *file;
    struct window *window;
};

static int compare_gauges(const void *left, const void *right)
{
    const struct gauge *a = left, *b = right;

    if (a->event != b->event)
        return COMPARE(a->event, b->event);
    return a->window->end_ms != b->window->end_ms ? COMPARE(a->window->end_ms, b->window->end_ms)
                                                  : COMPARE(a->file, b->file);
}

static bool have_reliable_times(const struct gauge *gauges, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (gauges[i].file != gauges[i - 1].file &&
            !(gauges[i].file->states_time && gauges[i - 1].file->states_time &&
              gauges[i].window->end_ms - gauges[i - 1].window->end_ms >= SECOND_MS))
            return false;
    return true;
}

static void set_times(struct window *window, int64_t start_ms, int64_t end_ms)
{
    window->start_ms = window->observed_start_ms = start_ms;
    window->end_ms = window->observed_end_ms = end_ms;
}

static void weigh_by_time(const struct gauge *gauges, size_t count)
{
    int64_t previous_ms = TIME_MIN_MS;

    for (size_t i = 0; i < count; i++) {
        struct window *window = gauges[i].window;
        if (i > 0 && gauges[i].file != gauges[i - 1].file)
            previous_ms = gauges[i - 1].window->end_ms;
        set_times(window, MAX(window->start_ms, previous_ms), window->end_ms);
    }
}

static void weigh_equally(const struct gauge *gauges, size_t count)
{
    int64_t next_start_ms = TIME_MAX_MS, next_own_end_ms = 0;

    for (size_t i = count; i-- > 0;) {
        if (i + 1 < count && (gauges[i].file != gauges[i + 1].file || gauges[i].window->end_ms != next_own_end_ms))
            next_start_ms = gauges[i + 1].window->start_ms;
        next_own_end_ms = gauges[i].window->end_ms;
        int64_t end_ms = MIN(gauges[i].window->end_ms, next_start_ms);
        set_times(gauges[i].window, end_ms - DEFAULT_INTERVAL_MS, end_ms);
    }
}

void gauge_files_place(struct profile *merged, const struct merged_file *files, size_t count)
{
    ARRAY(struct gauge) gauges = {0};
    size_t window = 0;

    for (const struct merged_file *file = files; file < files + count; file++) {
        for (; window < file->window_end; window++) {
            const struct series *series = profile_window_series(merged, window);
            if (series->kind == KIND_GAUGE)
                array_add(merged->arena, &gauges, (struct gauge){series->event, file, &merged->windows.items[window]});
        }
    }
    if (gauges.count)
        qsort(gauges.items, gauges.count, sizeof *gauges.items, compare_gauges);
    for (size_t first = 0, end; first < gauges.count; first = end) {
        for (end = first; end < gauges.count && gauges.items[end].event == gauges.items[first].event;)
            end++;
        if (have_reliable_times(gauges.items + first, end - first))
            weigh_by_time(gauges.items + first, end - first);
        else
            weigh_equally(gauges.items + first, end - first);
    }
}

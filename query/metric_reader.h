/* query/metric_reader.h: reads the metrics of a selection's processes, and notes when each process was being recorded.
 * It is the first member of the structure that adds the rows up, so its callbacks can cast it to that. */
#pragma once

#include "core/metrics.h"
#include "query/dataset.h"

/* Rows are read this far around the range, because a pause that began in the range can end long after it. */
#define METRIC_MARGIN_MS (15 * MINUTE_MS)

struct metered_process {
    uint64_t key; /* It is the observation_labelled_key() of its series. */
    const char *service, *instance;
    struct coverage recorded; /* It was being recorded at these times, as its settings and its amounts show. */
};

/* One window, with what follows from its series. */
struct metric_row {
    const struct profile *part;
    const struct series *series;
    const struct metric_type *type; /* It is NULL for settings and for an event. */
    uint32_t process;               /* It is an index into the reader's `processes`. */
    const struct window *window;
    int64_t value;
};

/* Returns the time over which the row's amount is spread, which is at least a millisecond. */
static inline struct time_range metric_row_span(const struct metric_row *row)
{
    return (struct time_range){MIN(row->window->start_ms, row->window->end_ms - 1), row->window->end_ms};
}

/* Whether any of the row's time is in the range. A reading has no length, and is in it if its moment is. */
static inline bool metric_row_touches(const struct metric_row *row, struct time_range range)
{
    return window_ends_in(row->window, range) ||
           time_range_length_ms(time_range_overlap(window_span(row->window), range));
}

/* Start with `selection`, `arena` and `add_row` set, and perhaps `events`. It must not move. */
struct metric_reader {
    struct consumer consumer;
    struct series_filter filter;
    const struct selection *selection;
    const struct series_filter *events; /* Unless this is NULL, the totals of these series are read too. */
    struct arena *arena;
    void (*add_row)(struct metric_reader *reader, const struct metric_row *row);
    TABLE(struct metered_process) processes;
};

/* Gives `add_row` each row in and around the selection's range, in no order. It can be called again, and the processes
 * keep their indexes. Their coverages are merged when it returns. */
bool metric_reader_read(struct metric_reader *reader, struct dataset *dataset, struct error *err);

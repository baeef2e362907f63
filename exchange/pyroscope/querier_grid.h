/* exchange/pyroscope/querier_grid.h: sorts the items of a selection (query/window_items.h) into cells, by their group,
 * the step in which they end, and the bucket of their value. An item is what Pyroscope calls a profile, or a span's
 * part of one. Heatmaps, averages and exemplars are all read from the cells. */
#pragma once

#include "query/window_items.h"

/* A heatmap has as many buckets as Pyroscope's. */
#define GRID_MAX_BUCKETS 20

struct grid_cell {
    struct cell_key {
        uint32_t line, bucket;
        int64_t end_ms; /* Its step ends here. */
    } key;
    int64_t count;
    double sum;
    struct window_item largest; /* It has no `values`. */
};

/* The cells of one group. */
struct grid_line {
    struct group_key key;
    const char *values[GROUP_MAX_KEYS];
    const struct grid_cell *cells; /* They are in the order of their steps, and then of their buckets. */
    size_t cell_count;
};

/* Start with `visitor.wants_spans`, `step_ms` and `bucket_count` set, and the rest zero. It must not move. */
struct grid {
    struct item_visitor visitor;
    int64_t step_ms; /* Steps are counted from the start of the range. */
    size_t bucket_count;

    int64_t bucket_starts[GRID_MAX_BUCKETS]; /* They divide the range of all values evenly. */
    TABLE(struct grid_line) lines;

    /* These are private. */
    int64_t start_ms, least, most;
    struct string_table strings;
    TABLE(struct grid_cell) cells;
};

/* The grid lives in the dataset's answer arena. */
bool grid_read(struct grid *grid, struct dataset *dataset, const struct scope *scope,
               const struct view_options *options, struct error *err);
/* Returns the line of the group that has these GROUP_MAX_KEYS values, or NULL. */
const struct grid_line *grid_find_line(const struct grid *grid, const char *const *values);

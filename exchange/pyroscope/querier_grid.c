/* exchange/pyroscope/querier_grid.c: the buckets depend on the least and the largest value, so a grid with several
 * reads its items twice. That takes no memory for each item. */
#include "exchange/pyroscope/querier_grid.h"

#include <assert.h>
#include <stdlib.h>

static bool measure(struct item_visitor *visitor, const struct window_item *item, struct error *err)
{
    struct grid *grid = CONTAINER_OF(visitor, struct grid, visitor);

    grid->least = MIN(grid->least, item->value);
    grid->most = MAX(grid->most, item->value);
    return true;
}

/* Items come in any order, so ties are broken in a way that does not depend on it. */
static bool is_larger(const struct window_item *a, const struct window_item *b)
{
    if (a->value != b->value)
        return a->value > b->value;
    if (a->end_ms != b->end_ms)
        return a->end_ms < b->end_ms;
    return a->series_key != b->series_key ? a->series_key < b->series_key : strcmp(a->span_id, b->span_id) < 0;
}

static void keep_item(struct grid *grid, struct window_item *kept, const struct window_item *item)
{
    const char **texts[] = {&kept->origin.service, &kept->origin.instance, &kept->origin.labels,
                            &kept->span_id,        &kept->trace_id,        &kept->span_name};

    *kept = *item;
    memset(kept->values, 0, sizeof kept->values);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = string_table_keep(&grid->strings, *texts[i]);
}

static bool add_item(struct item_visitor *visitor, const struct window_item *item, struct error *err)
{
    struct grid *grid = CONTAINER_OF(visitor, struct grid, visitor);
    struct arena *arena = grid->strings.arena;
    struct group_key group;

    for (size_t i = 0; i < GROUP_MAX_KEYS; i++)
        group.values[i] = string_table_add(&grid->strings, item->values[i]);

    struct cell_key key = {table_intern(arena, &grid->lines, &group), (uint32_t)grid->bucket_count - 1,
                           grid->start_ms + divide_up(item->end_ms - grid->start_ms, grid->step_ms) * grid->step_ms};
    while (key.bucket && item->value < grid->bucket_starts[key.bucket])
        key.bucket--;
    uint32_t id = table_intern(arena, &grid->cells, &key);
    if (id == NO_ID || key.line == NO_ID)
        return arena_error(arena, err);

    struct grid_cell *cell = &grid->cells.items[id];
    if (!cell->count++ || is_larger(item, &cell->largest))
        keep_item(grid, &cell->largest, item);
    cell->sum += (double)item->value;
    return true;
}

static int compare_cells(const void *left, const void *right)
{
    const struct cell_key *a = left, *b = right;

    if (a->line != b->line)
        return COMPARE(a->line, b->line);
    return a->end_ms != b->end_ms ? COMPARE(a->end_ms, b->end_ms) : COMPARE(a->bucket, b->bucket);
}

/* The table of cells cannot be searched afterwards. */
static void give_cells_to_lines(struct grid *grid)
{
    if (grid->cells.count)
        qsort(grid->cells.items, grid->cells.count, sizeof *grid->cells.items, compare_cells);
    for (size_t i = 0; i < grid->cells.count; i++) {
        struct grid_line *line = &grid->lines.items[grid->cells.items[i].key.line];
        if (line->cell_count++)
            continue;
        line->cells = &grid->cells.items[i];
        for (size_t j = 0; j < GROUP_MAX_KEYS; j++)
            line->values[j] = string_table_get(&grid->strings, line->key.values[j]);
    }
}

bool grid_read(struct grid *grid, struct dataset *dataset, const struct scope *scope,
               const struct view_options *options, struct error *err)
{
    assert(grid->step_ms > 0 && grid->bucket_count > 0 && grid->bucket_count <= GRID_MAX_BUCKETS);
    grid->start_ms = scope->selection->range.from_ms;
    if (!string_table_init(&grid->strings, &dataset->answer_arena))
        return arena_error(&dataset->answer_arena, err);
    if (grid->bucket_count > 1) {
        grid->least = INT64_MAX;
        grid->most = INT64_MIN;
        grid->visitor.visit = measure;
        if (!window_items_read(dataset, scope, options, &grid->visitor, err))
            return false;
        if (grid->least > grid->most) /* There are no items. */
            return true;
    }
    for (size_t i = 0; i < grid->bucket_count; i++)
        grid->bucket_starts[i] =
            (int64_t)(grid->least + ((int128_t)grid->most - grid->least) * (int64_t)i / (int64_t)grid->bucket_count);
    grid->visitor.visit = add_item;
    if (!window_items_read(dataset, scope, options, &grid->visitor, err))
        return false;
    give_cells_to_lines(grid);
    return arena_check(&dataset->answer_arena, err);
}

const struct grid_line *grid_find_line(const struct grid *grid, const char *const *values)
{
    struct group_key key;

    if (!grid->lines.count)
        return NULL;
    for (size_t i = 0; i < GROUP_MAX_KEYS; i++) {
        key.values[i] = *values[i] ? string_table_find(&grid->strings, bytes_of(values[i])) : 0;
        if (*values[i] && !key.values[i])
            return NULL;
    }

    uint32_t id = table_find(&grid->lines, &key);
    return id == NO_ID ? NULL : &grid->lines.items[id];
}

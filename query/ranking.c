/* query/ranking.c: turns the samples of each part into sums by function, one group after another. A sealed segment can
 * bring such sums ready-made in place of its samples, and a thinned one brings them for what its stacks have lost. */
#include "query/ranking.h"

#include <assert.h>
#include <stdlib.h>

#include "query/group_lists.h"

#define MAX_GATHERED 100
/* The sums of a large part's stacks are not in the processor's cache, so each is prefetched this many samples ahead. */
#define PREFETCH_SAMPLES 16

static void add_sums(struct function_table *table, uint32_t group, uint32_t frame, struct wide_function_sums sums)
{
    uint32_t row = grouping_row(&table->walk->view->grouping, group, frame);

    if (row == NO_ID || (row >= table->sums.count && !array_extend(walk_arena(table->walk), &table->sums, row + 1)))
        return;
    wide_amount_add(&table->sums.items[row].self, sums.self);
    wide_amount_add(&table->sums.items[row].cumulative, sums.cumulative);
}

static void add_samples(struct function_table *table)
{
    struct walk *walk = table->walk;
    const struct counted_sample *end = walk->samples.items + walk->samples.count;
    struct function_counter counter;
    struct group_lists lists;

    if (!group_lists_init(&lists, walk) ||
        !function_counter_init(&counter, &walk->stacks.tree, walk->view->tree.frames.count))
        return;
    for (size_t i = walk->windows.count; i-- > 0;)
        group_lists_add(&lists, &walk->windows.items[i]);
    for (const struct counted_sample *first; !walk->view->grouping.is_crowded && (first = group_lists_take(&lists));) {
        struct wide_function_sums sums;
        for (const struct counted_sample *sample = first; sample; sample = group_lists_next(&lists, sample)) {
            if (end - sample > PREFETCH_SAMPLES)
                __builtin_prefetch(&counter.amounts[sample[PREFETCH_SAMPLES].stack]);
            function_counter_add(&counter, sample->stack, walk_weighted(walk, sample));
        }
        for (uint32_t frame; function_counter_take(&counter, &frame, &sums);)
            add_sums(table, first->group, frame, sums);
    }
}

void function_table_add(struct function_table *table, const struct profile *part)
{
    struct walk *walk = table->walk;
    double weight = walk_weigh_function_totals(walk, part);

    if (part->depth == READ_SAMPLES)
        add_samples(table);
    if (weight > 0 && part->depth == READ_SAMPLES && walk->scope->kind == KIND_GAUGE)
        table->rounded_samples += (int64_t)walk->samples.count;
    for (size_t i = 0; weight > 0 && i < part->function_totals.count; i++) {
        const struct function_total *total = &part->function_totals.items[i];
        const struct selected_window *selected = &walk->windows.items[walk->window_indexes[total->window]];
        add_sums(table, selected->group, view_function(walk->view, total->name),
                 (struct wide_function_sums){walk_convert_sum(walk, selected, total->sums.self, weight),
                                             walk_convert_sum(walk, selected, total->sums.cumulative, weight)});
    }
}

static void add_part(struct walk *walk, const struct profile *part)
{
    function_table_add(&((struct ranking *)walk)->table, part);
}

void ranking_init(struct ranking *ranking, const struct scope *scope, struct view *view)
{
    *ranking = (struct ranking){walk_make(scope, view, add_part), {&ranking->walk}};
    if (view_shows_whole_functions(view) && !view->options->function)
        ranking->walk.consumer.least_depth = READ_FUNCTIONS;
}

struct ordering {
    const struct view *view;
    struct ranking_order order;
};

static int compare_by_group(const void *left, const void *right, void *context)
{
    const struct view *view = context;
    struct row_key a = grouping_row_key(&view->grouping, *(const uint32_t *)left),
                   b = grouping_row_key(&view->grouping, *(const uint32_t *)right);
    int order = strcmp(group_name(&view->grouping, a.group), group_name(&view->grouping, b.group));

    return order ? order : rows_compare(view, a, b);
}

/* The function totals of thinned data move the value of FRAME_OTHER back to the real functions. A gauge's samples are
 * rounded, so a small remainder can stay, which must not be shown as a row. */
static bool is_rounding_error(const struct function_table *table, const struct ranked *row, size_t column)
{
    const struct call_tree *tree = &table->walk->view->tree;

    return table->rounded_samples && llabs(row->cumulative[column].value) <= table->rounded_samples &&
           strcmp(call_tree_frame_name(tree, row->key.frame), FRAME_OTHER) == 0;
}

/* Fills in one column of `rows`, in the order that `order` gives. A gauge's self amounts are the growth of a rounded
 * running sum, so that they add up to the total. The largest takes what thinned data leaves over. */
static void fill_column(const struct function_table *table, size_t column, const uint32_t *order, ranked_array rows)
{
    int64_t divisor = walk_divisor(table->walk);
    struct amount left_over = table->walk->total;
    struct wide_amount running = {0};
    struct ranked *largest = NULL;

    for (size_t i = 0; i < rows.count; i++) {
        struct ranked *row = &rows.items[order[i]];
        if (order[i] >= table->sums.count)
            continue;
        const struct wide_function_sums *sums = &table->sums.items[order[i]];
        struct amount *self = &row->self[column], *cumulative = &row->cumulative[column];
        *self = wide_amount_take_share(&running, sums->self, divisor);
        *cumulative = wide_amount_divide(sums->cumulative, divisor);
        if (sums->self.value == sums->cumulative.value && sums->self.count == sums->cumulative.count)
            *cumulative = *self;
        else if (sums->self.value < sums->cumulative.value)
            cumulative->value = MAX(cumulative->value, self->value);
        if (is_rounding_error(table, row, column))
            *self = *cumulative = (struct amount){0};
        amount_subtract(&left_over, *self);
        if (!largest || self->value > largest->self[column].value)
            largest = row;
    }
    if (largest && table->rounded_samples) {
        amount_add(&largest->self[column], left_over);
        largest->cumulative[column].value = MAX(largest->cumulative[column].value, largest->self[column].value);
    }
}

static int64_t magnitude_of(const struct ranked *row, size_t column, struct ranking_order order)
{
    struct amount amount = order.by_cumulative ? row->cumulative[column] : row->self[column];

    return llabs(order.by_mean ? amount_mean(amount) : amount.value);
}

static int compare_ranked(const void *left, const void *right, void *context)
{
    const struct ranked *a = left, *b = right;
    const struct ordering *ordering = context;

    for (size_t i = 0; i < RANKING_MAX_COLUMNS; i++) {
        int64_t first = magnitude_of(a, i, ordering->order), second = magnitude_of(b, i, ordering->order);
        if (first != second)
            return COMPARE(second, first);
    }
    return rows_compare(ordering->view, a->key, b->key);
}

static bool is_empty(const struct ranked *row)
{
    for (size_t i = 0; i < RANKING_MAX_COLUMNS; i++)
        if (!amount_is_zero(row->self[i]) || !amount_is_zero(row->cumulative[i]))
            return false;
    return true;
}

/* Moves the rows that can be among the first `order.sorted_count` to the front, and returns how many they are. Most of
 * the others have equal values, and would be compared by their names. */
static size_t gather_largest(ranked_array rows, struct ranking_order order)
{
    int64_t largest[MAX_GATHERED + 1] = {0};
    size_t count = order.sorted_count, gathered = 0;

    if (!count || count > MAX_GATHERED)
        return rows.count;
    for (size_t i = 0; i < rows.count; i++) {
        int64_t magnitude = magnitude_of(&rows.items[i], 0, order);
        size_t place = count;
        for (; place > 0 && largest[place - 1] < magnitude; place--)
            largest[place] = largest[place - 1];
        largest[place] = magnitude;
    }
    for (size_t i = 0; i < rows.count; i++) {
        if (magnitude_of(&rows.items[i], 0, order) < largest[count - 1])
            continue;
        struct ranked row = rows.items[i];
        rows.items[i] = rows.items[gathered];
        rows.items[gathered++] = row;
    }
    return gathered;
}

ranked_array ranking_rows(const struct function_table *first, const struct function_table *second,
                          struct ranking_order order)
{
    struct view *view = first->walk->view;
    size_t row_count = MAX(first->sums.count, second ? second->sums.count : 0), kept = 0;
    uint32_t *row_order = arena_array(view->tree.arena, row_count, sizeof *row_order);
    ranked_array rows = {0};

    assert(!second || second->walk->view == view);
    if (!row_count || !row_order || !array_extend(view->tree.arena, &rows, row_count))
        return (ranked_array){0};
    for (uint32_t row = 0; row < row_count; row++) {
        row_order[row] = row;
        rows.items[row].key = grouping_row_key(&view->grouping, row);
    }
    /* Rounding must not depend on the order in which the data came. */
    if (first->walk->scope->kind == KIND_GAUGE)
        qsort_r(row_order, row_count, sizeof *row_order, compare_by_group, view);
    fill_column(first, 0, row_order, rows);
    if (second)
        fill_column(second, 1, row_order, rows);
    for (size_t row = 0; row < row_count; row++)
        if (!is_empty(&rows.items[row]))
            rows.items[kept++] = rows.items[row];
    rows.count = kept;
    qsort_r(rows.items, gather_largest(rows, order), sizeof *rows.items, compare_ranked,
            &(struct ordering){view, order});
    return rows;
}

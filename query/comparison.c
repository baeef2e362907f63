/* query/comparison.c: judges the changes between two sides, which query/side.c has measured. Each function is tested,
 * and Holm's method decides which p-values count, given the number of tests. */
#include "query/comparison.h"

#include <math.h>
#include <stdlib.h>

void comparison_init(struct comparison *comparison, const struct scope *base, const struct scope *now,
                     struct view *view, bool by_share)
{
    *comparison = (struct comparison){.base = side_make(base, view, by_share), .now = side_make(now, view, by_share)};
}

bool comparison_plan(struct comparison *comparison, struct dataset *base, struct dataset *now, struct error *err)
{
    bool are_enough;

    if (!side_count_hours(&comparison->base, base, &are_enough, err) ||
        (are_enough && !side_count_hours(&comparison->now, now, &are_enough, err)))
        return false;
    if (are_enough) {
        side_measure_hours(&comparison->base);
        side_measure_hours(&comparison->now);
    }
    return true;
}

static struct change measure_change(const struct comparison *comparison, uint32_t row, enum measure_kind kind)
{
    struct side_sums base = side_sums_of(&comparison->base, row, kind), now = side_sums_of(&comparison->now, row, kind);
    struct change change = {.base = statistics_rate(base), .now = statistics_rate(now), .p_value = -1};
    double least = COMPARISON_LEAST_SHARE * (fabs(comparison->total.base) + fabs(comparison->total.now));

    /* The sum of both sides decides whether to test. Going by the larger side would favour functions that differ by
     * chance, which is the very thing being tested. */
    if (statistics_can_test(base) && statistics_can_test(now) && fabs(change.base) + fabs(change.now) >= least)
        change.p_value = statistics_p_value(base, now);
    return change;
}

struct ordering {
    const struct view *view;
    enum measure_kind first;
};

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct compared *a = left, *b = right;
    const struct ordering *ordering = context;

    for (size_t i = 0; i < MEASURE_KIND_COUNT; i++) {
        size_t kind = (ordering->first + i) % MEASURE_KIND_COUNT;
        double first = fabs(a->changes[kind].now - a->changes[kind].base),
               second = fabs(b->changes[kind].now - b->changes[kind].base);
        if (first != second)
            return COMPARE(second, first);
    }
    return rows_compare(ordering->view, a->key, b->key);
}

static void mark(struct change *change, double cutoff)
{
    change->is_marked = change->p_value >= 0 && change->p_value <= cutoff;
}

static void mark_changes(struct comparison *comparison, struct arena *arena)
{
    ARRAY(double) p_values = {0};

    if (comparison->total.p_value >= 0)
        array_add(arena, &p_values, comparison->total.p_value);
    for (size_t i = 0; i < comparison->groups.count; i++)
        if (comparison->groups.items[i].changes[MEASURE_CUMULATIVE].p_value >= 0)
            array_add(arena, &p_values, comparison->groups.items[i].changes[MEASURE_CUMULATIVE].p_value);
    for (size_t i = 0; i < comparison->rows.count; i++) {
        const struct change *self = &comparison->rows.items[i].changes[MEASURE_SELF];
        const struct change *cumulative = &comparison->rows.items[i].changes[MEASURE_CUMULATIVE];
        if (cumulative->p_value >= 0)
            array_add(arena, &p_values, cumulative->p_value);
        /* For a function that calls nothing, the two are one test. */
        if (self->p_value >= 0 && (self->base != cumulative->base || self->now != cumulative->now))
            array_add(arena, &p_values, self->p_value);
    }

    if (!p_values.count)
        return;

    double cutoff = statistics_cutoff(p_values.items, p_values.count, COMPARISON_RISK);
    mark(&comparison->total, cutoff);
    for (size_t i = 0; i < comparison->groups.count; i++)
        mark(&comparison->groups.items[i].changes[MEASURE_CUMULATIVE], cutoff);
    for (size_t i = 0; i < comparison->rows.count; i++)
        for (size_t kind = 0; kind < MEASURE_KIND_COUNT; kind++)
            mark(&comparison->rows.items[i].changes[kind], cutoff);
    comparison->test_count = p_values.count;
}

static void list_rows(struct comparison *comparison, struct view *view)
{
    size_t count = MAX(comparison->base.functions.count, comparison->now.functions.count);

    for (uint32_t id = 0; id < count; id++) {
        struct compared row = {grouping_row_key(&view->grouping, id)};
        if (row.key.frame == COMPARISON_TOTAL && !row.key.group)
            continue;
        for (size_t kind = 0; kind < MEASURE_KIND_COUNT; kind++)
            row.changes[kind] = measure_change(comparison, id, kind);
        if (row.changes[MEASURE_CUMULATIVE].base == 0 && row.changes[MEASURE_CUMULATIVE].now == 0)
            continue;
        if (row.key.frame == COMPARISON_TOTAL)
            array_add(view->tree.arena, &comparison->groups, row);
        else
            array_add(view->tree.arena, &comparison->rows, row);
    }
}

bool comparison_finish(struct comparison *comparison, enum measure_kind ranked_by, struct error *err)
{
    struct view *view = comparison->now.walk.view;
    struct side *sides[] = {&comparison->base, &comparison->now};
    uint32_t total_row = grouping_row(&view->grouping, 0, COMPARISON_TOTAL);

    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        side_end_hour(sides[i]);
        if (!sides[i]->window_count && sides[i]->measures_shares)
            return error_set(err, ERROR_INPUT, "the %s has no samples, so it has no shares", i ? "selection" : "base");
        if (!sides[i]->window_count) /* Its profiles state no duration. */
            return error_set(err, ERROR_INPUT, "the %s states no time that was observed, so it has no rate",
                             i ? "selection" : "base");
    }
    if (!arena_check(view->tree.arena, err))
        return false;
    comparison->total = measure_change(comparison, total_row, MEASURE_CUMULATIVE);
    list_rows(comparison, view);
    if (comparison->rows.count)
        qsort_r(comparison->rows.items, comparison->rows.count, sizeof *comparison->rows.items, compare_rows,
                &(struct ordering){view, ranked_by});
    if (comparison->groups.count)
        qsort_r(comparison->groups.items, comparison->groups.count, sizeof *comparison->groups.items, compare_rows,
                &(struct ordering){view, MEASURE_CUMULATIVE});
    mark_changes(comparison, view->tree.arena);
    return arena_check(view->tree.arena, err);
}

static bool has_grown(const struct change *change, double fraction)
{
    return change->is_marked && change->now - change->base > fraction * fabs(change->base);
}

struct row_key comparison_find_growth(const struct comparison *comparison, double fraction)
{
    for (size_t kind = 0; kind < MEASURE_KIND_COUNT; kind++)
        for (size_t i = 0; i < comparison->rows.count; i++)
            if (has_grown(&comparison->rows.items[i].changes[kind], fraction))
                return comparison->rows.items[i].key;
    for (size_t i = 0; i < comparison->groups.count; i++)
        if (has_grown(&comparison->groups.items[i].changes[MEASURE_CUMULATIVE], fraction))
            return comparison->groups.items[i].key;
    return (struct row_key){0, has_grown(&comparison->total, fraction) ? COMPARISON_TOTAL : NO_ID};
}

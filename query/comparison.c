/* query/comparison.c: judges the changes between two sides, which query/side.c has measured.
 *
 * A function has moved against the rest if it differs from its base, and also from its base times the common factor.
 * Either its share of the total or its rate can show that. The share is usually the sharper test, because it does not
 * vary with the load. */
#include "query/comparison.h"

#include <math.h>
#include <stdlib.h>

#include "query/common_factor.h"
#include "query/runtime_frames.h"

/* A function that stays under this share of the total is not tested. */
#define LEAST_SHARE 0.01
/* A function is marked if its p-value is under this many times its share of the total, and under MOST_RISK. Functions
 * that are not on the same stacks have shares that add up to 1, and those that are vary together. So the chance of a
 * false mark stays small, however many functions there are. */
#define RISK_PER_SHARE 0.01
#define MOST_RISK 0.0003
/* Few functions of a program can make a substantial move by chance, so such a move needs only this p-value. */
#define RISK_FOR_SUBSTANTIAL 0.006
#define SUBSTANTIAL_FACTOR 1.5
#define SUBSTANTIAL_SHARE 0.025
/* The load of one window says something about that of the next, so the total needs a stricter limit. */
#define RISK_FOR_TOTAL 0.001
/* A rate that is within this fraction of its base has stayed the same. */
#define TIMER_FRACTION 0.15
/* A change of load by less than this factor is small. */
#define TIMER_LOAD_FACTOR 1.5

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

bool comparison_is_of_work(const struct comparison *comparison)
{
    const struct scope *scope = comparison->now.walk.scope;

    return event_is_work(scope->filter.event, scope->kind == KIND_DELTA);
}

/* Describes how one row of the grouping has changed, without marking it. */
static struct change measure_change(struct side_sums base, struct side_sums now, double least)
{
    struct change change = {statistics_rate(base), statistics_rate(now), .p_value = -1, .share_p_value = -1};

    /* The sum of both sides decides whether to test. Going by the larger side would favour functions that differ by
     * chance, which is the very thing being tested. */
    if (statistics_can_test(base) && statistics_can_test(now) && fabs(change.base) + fabs(change.now) >= least)
        change.p_value = statistics_rate_p_value(base, now, 1);
    return change;
}

/* A function that has kept its rate under another load is either a timer's work, or costs more for each request. The
 * load may have varied enough within the sides to tell which. If not, it is taken for a timer if the load changed
 * little. */
static bool is_like_a_timer(const struct comparison *comparison, enum load_response response,
                            const struct change *change)
{
    return !comparison->now.measures_shares &&
           fabs(change->now - change->base) <= TIMER_FRACTION * fabs(change->base) && response != LOAD_FOLLOWED &&
           (response == LOAD_IGNORED || fabs(log(comparison->common_factor)) < log(TIMER_LOAD_FACTOR));
}

/* Sets the change's `share_p_value` and `dispersion`. Returns the p-value of its having moved against the rest. */
static double test_against_rest(const struct comparison *comparison, struct side_sums base, struct side_sums now,
                                struct change *change)
{
    struct dispersion dispersion = statistics_share_dispersion(base, now);
    double factor = comparison->common_factor, moved = change->now - comparison_expected(comparison, change);
    double by_rate = fmax(change->p_value, statistics_rate_p_value(base, now, factor));

    change->dispersion = dispersion.size / fmin(base.time.t, now.time.t);
    if ((change->now - change->base) * moved <= 0)
        by_rate = 1;
    if (dispersion.degrees_of_freedom <= 0 || comparison->base.walk.has_negative || comparison->now.walk.has_negative)
        return by_rate;
    change->share_p_value =
        statistics_deviance_p_value(statistics_share_deviance((struct exposed){base.value.x, base.time.total},
                                                              (struct exposed){now.value.x, now.time.total}),
                                    dispersion);
    /* The share of a timer's work rises whenever the load falls, and that of any wait when another wait ends. */
    if ((statistics_share(now) - statistics_share(base)) * moved <= 0 ||
        is_like_a_timer(comparison, statistics_load_response(base, now), change) ||
        (!comparison_is_of_work(comparison) && !comparison->is_factor_marked))
        return by_rate;

    double deviance = statistics_deviance((struct exposed){base.value.x, base.time.t},
                                          (struct exposed){now.value.x, factor * now.time.t});
    return fmin(by_rate, fmax(change->share_p_value, statistics_deviance_p_value(deviance, dispersion)));
}

bool comparison_is_substantial(const struct comparison *comparison, struct row_key key, const struct change *change)
{
    const struct call_tree *tree = &comparison->now.walk.view->tree;
    double expected = comparison_expected(comparison, change);
    double low = fmin(expected, change->now), high = fmax(expected, change->now);

    return high >= SUBSTANTIAL_FACTOR * low && high - low >= SUBSTANTIAL_SHARE * fabs(comparison->total.now) &&
           function_is_of_program(call_tree_frame_name(tree, key.frame));
}

static struct compared compare_row(struct comparison *comparison, uint32_t id, double sum_of_totals)
{
    struct compared row = {grouping_row_key(&comparison->now.walk.view->grouping, id)};
    double least = LEAST_SHARE * (fabs(comparison->total.base) + fabs(comparison->total.now));

    for (size_t kind = 0; kind < MEASURE_KIND_COUNT; kind++) {
        struct side_sums base = side_sums_of(&comparison->base, id, kind),
                         now = side_sums_of(&comparison->now, id, kind);
        struct change *change = &row.changes[kind];
        *change = measure_change(base, now, least);
        if (change->p_value < 0)
            continue;
        double share = fmin((fabs(base.value.x) + fabs(now.value.x)) / sum_of_totals, 1);
        change->is_marked =
            test_against_rest(comparison, base, now, change) <= (comparison_is_substantial(comparison, row.key, change)
                                                                     ? RISK_FOR_SUBSTANTIAL
                                                                     : fmin(RISK_PER_SHARE * share, MOST_RISK));
    }

    /* For a function that calls nothing, the two are one test. */
    const struct change *self = &row.changes[MEASURE_SELF], *cumulative = &row.changes[MEASURE_CUMULATIVE];
    if (row.key.frame != COMPARISON_TOTAL)
        comparison->test_count +=
            self->p_value >= 0 && (self->base != cumulative->base || self->now != cumulative->now);
    comparison->test_count += cumulative->p_value >= 0;
    return row;
}

static uint32_t count_rows(const struct comparison *comparison)
{
    return (uint32_t)MAX(comparison->base.functions.count, comparison->now.functions.count);
}

static void find_common_factor(struct comparison *comparison, struct side_sums base, struct side_sums now)
{
    /* Even for shares, the rates are the better guide to which functions have not changed. */
    bool has_rates = comparison->base.seconds > 0 && comparison->now.seconds > 0;
    struct factor_poll poll = {
        .arena = walk_arena(&comparison->now.walk),
        .base_total = base.value.x,
        .now_total = now.value.x,
        .base_t = has_rates ? comparison->base.seconds : base.time.t,
        .now_t = has_rates ? comparison->now.seconds : now.time.t,
        .sample_size = fmax(base.sample_size, now.sample_size),
        .is_work = comparison_is_of_work(comparison),
    };

    for (uint32_t id = 0; id < count_rows(comparison); id++)
        factor_poll_add(&poll, side_sums_of(&comparison->base, id, MEASURE_SELF).value.x,
                        side_sums_of(&comparison->now, id, MEASURE_SELF).value.x);
    /* What --focus keeps is not everything. */
    comparison->common_factor = comparison->now.walk.view->options->focus ? 1 : factor_poll_result(&poll);
    if (comparison->now.measures_shares)
        comparison->common_factor *= poll.now_t / now.time.t / (poll.base_t / base.time.t);

    /* The total may have changed for other reasons too, which are divided out. What is left is the common factor, which
     * is tested against the variation of the total. */
    if (comparison->total.p_value >= 0 && comparison->common_factor != 1) {
        double unchanged = comparison->total.now / comparison_expected(comparison, &comparison->total);
        comparison->is_factor_marked = statistics_rate_p_value(base, now, unchanged) <= RISK_FOR_TOTAL;
    }
}

bool comparison_finish(struct comparison *comparison, struct error *err)
{
    struct view *view = comparison->now.walk.view;
    struct side *sides[] = {&comparison->base, &comparison->now};
    uint32_t total_row = grouping_row(&view->grouping, 0, COMPARISON_TOTAL);

    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        side_end_hour(sides[i]);
        if (!sides[i]->window_count && sides[i]->measures_shares)
            return error_set(err, ERROR_INPUT, "the %s has no samples, so it has no shares", i ? "selection" : "base");
        if (!sides[i]->window_count) /* Its profiles state no duration. */
            return error_set(err, ERROR_INPUT,
                             "the %s states no time that was observed, so it has no rate; --by-share needs none",
                             i ? "selection" : "base");
    }
    if (!arena_check(view->tree.arena, err))
        return false;

    struct side_sums base = side_sums_of(&comparison->base, total_row, MEASURE_CUMULATIVE);
    struct side_sums now = side_sums_of(&comparison->now, total_row, MEASURE_CUMULATIVE);
    comparison->total = measure_change(base, now, 0);
    comparison->test_count = comparison->total.p_value >= 0;
    comparison->total.is_marked = comparison->test_count && comparison->total.p_value <= RISK_FOR_TOTAL;
    find_common_factor(comparison, base, now);
    for (uint32_t id = 0; id < count_rows(comparison); id++) {
        if (id == total_row)
            continue;
        struct compared row = compare_row(comparison, id, fabs(base.value.x) + fabs(now.value.x));
        if (row.changes[MEASURE_CUMULATIVE].base == 0 && row.changes[MEASURE_CUMULATIVE].now == 0)
            continue;
        if (row.key.frame == COMPARISON_TOTAL)
            array_add(view->tree.arena, &comparison->groups, row);
        else
            array_add(view->tree.arena, &comparison->rows, row);
    }
    return arena_check(view->tree.arena, err);
}

/* Returns how far a value is from what was expected of it, in that direction. */
static double distance_moved(const struct comparison *comparison, const struct change *change, enum direction direction)
{
    return direction * (change->now - comparison_expected(comparison, change));
}

static bool has_moved(const struct comparison *comparison, const struct change *change, enum direction direction)
{
    return change->is_marked && distance_moved(comparison, change, direction) > 0;
}

bool comparison_has_moved(const struct comparison *comparison, enum direction direction)
{
    for (size_t i = 0; i < comparison->rows.count; i++)
        for (size_t kind = 0; kind < MEASURE_KIND_COUNT; kind++)
            if (has_moved(comparison, &comparison->rows.items[i].changes[kind], direction))
                return true;
    return false;
}

/* Lists the rows of one group, which start at `first`. The list is empty unless one of them is marked. */
static void list_suspects(const struct comparison *comparison, enum direction direction,
                          const struct rows_by_group *lists, uint32_t first, suspect_array *suspects)
{
    bool has_mark = false;

    suspects->count = 0;
    for (uint32_t id = first; id != NO_ID; id = lists->next[id]) {
        const struct compared *row = &comparison->rows.items[id];
        const struct change *self = &row->changes[MEASURE_SELF], *cumulative = &row->changes[MEASURE_CUMULATIVE];
        bool has_own_suspect = self_is_distinct(self->base + self->now, cumulative->base + cumulative->now);
        for (const struct change *change = has_own_suspect ? self : cumulative; change <= cumulative; change++) {
            double expected = comparison_expected(comparison, change);
            struct suspect suspect = {
                .frame = row->key.frame,
                .is_self = change == self,
                .expected = direction == GREW ? expected : change->now,
                .observed = direction == GREW ? change->now : expected,
                .dispersion = change->dispersion,
                .is_marked = has_moved(comparison, change, direction) ||
                             (!has_own_suspect && has_moved(comparison, self, direction)),
                .id = id,
            };
            has_mark |= suspect.is_marked;
            if (change->p_value >= 0)
                array_add(walk_arena(&comparison->now.walk), suspects, suspect);
        }
    }
    if (!has_mark)
        suspects->count = 0;
}

static int compare_causes(const void *left, const void *right, void *context)
{
    const struct compared_cause *a = left, *b = right;
    const struct comparison *comparison = context;
    int order = COMPARE(fabs(distance_moved(comparison, &b->row.changes[b->kind], GREW)),
                        fabs(distance_moved(comparison, &a->row.changes[a->kind], GREW)));

    return order ? order : rows_compare(comparison->now.walk.view, a->row.key, b->row.key);
}

static void sort_causes(struct comparison *comparison, size_t first)
{
    if (comparison->causes.count > first)
        qsort_r(comparison->causes.items + first, comparison->causes.count - first, sizeof *comparison->causes.items,
                compare_causes, comparison);
}

void comparison_add_causes(struct comparison *comparison, enum direction direction, const struct summary *tree)
{
    const struct grouping *grouping = &comparison->now.walk.view->grouping;
    struct cause_search search = {tree, .prefers_leaves = !comparison_is_of_work(comparison),
                                  .max_causes = COMPARISON_MAX_CAUSES};
    size_t first = comparison->causes.count;
    suspect_array suspects = {0};
    struct rows_by_group lists;

    if (!rows_by_group_init(&lists, grouping, comparison->rows.items, comparison->rows.count,
                            sizeof *comparison->rows.items))
        return;
    for (; search.group <= grouping->groups.count; search.group++) {
        list_suspects(comparison, direction, &lists, lists.first[search.group], &suspects);
        cause_array causes = causes_find(&search, suspects);
        for (size_t i = 0; i < suspects.count; i++)
            comparison->rows.items[suspects.items[i].id].has_old_work |= suspects.items[i].has_old_work;
        for (size_t i = 0; i < causes.count; i++) {
            const struct cause *cause = &causes.items[i];
            struct compared *row = &comparison->rows.items[cause->suspect->id];
            row->is_cause = true;
            array_add(summary_arena(tree), &comparison->causes,
                      (struct compared_cause){*row, cause->suspect->is_self ? MEASURE_SELF : MEASURE_CUMULATIVE,
                                              cause->caller, cause->callee, cause->folded_count});
        }
    }
    sort_causes(comparison, first);
    comparison->causes.count = MIN(comparison->causes.count, first + COMPARISON_MAX_CAUSES);
    sort_causes(comparison, 0);
}

struct ordering {
    const struct comparison *comparison;
    enum measure_kind first;
};

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct compared *a = left, *b = right;
    const struct ordering *ordering = context;
    const struct comparison *comparison = ordering->comparison;
    double factor = comparison->is_factor_marked ? comparison->common_factor : 1;

    if (a->is_cause != b->is_cause)
        return COMPARE(b->is_cause, a->is_cause);
    for (size_t i = 0; i < MEASURE_KIND_COUNT; i++) {
        size_t kind = ((a->is_cause ? MEASURE_CUMULATIVE : ordering->first) + i) % MEASURE_KIND_COUNT;
        double first = fabs(a->changes[kind].now - factor * a->changes[kind].base),
               second = fabs(b->changes[kind].now - factor * b->changes[kind].base);
        if (first != second)
            return COMPARE(second, first);
    }
    return rows_compare(comparison->now.walk.view, a->key, b->key);
}

void comparison_sort(struct comparison *comparison, enum measure_kind ranked_by)
{
    if (comparison->rows.count)
        qsort_r(comparison->rows.items, comparison->rows.count, sizeof *comparison->rows.items, compare_rows,
                &(struct ordering){comparison, ranked_by});
    if (comparison->groups.count)
        qsort_r(comparison->groups.items, comparison->groups.count, sizeof *comparison->groups.items, compare_rows,
                &(struct ordering){comparison, MEASURE_CUMULATIVE});
}

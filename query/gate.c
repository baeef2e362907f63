/* query/gate.c: looks first for a growth that is certain. If there is none, it looks for a reason why that of a
 * function could have been missed, because "not significant" does not mean "unchanged". */
#include "query/gate.h"

#include <math.h>

#include "query/runtime_frames.h"

/* With fewer samples on a side, a function could go from 10% to 20% of the total unnoticed. */
#define LEAST_SAMPLES 200
/* A growth that is not marked is doubtful if it adds this share of the total, whatever its p-value. */
#define GROSS_SHARE 0.1
/* So is a substantial one with this p-value. */
#define LIKELY_P_VALUE 0.03
/* With fewer samples on a side, even a doubling often misses that p-value, so every substantial growth is doubtful. */
#define FEW_SAMPLES 1000
/* The libraries of an unchanged JVM differ from run to run, so one of their functions must add this share of the total.
 */
#define LIBRARY_SHARE 0.04

static const char *row_name(const struct comparison *comparison, struct row_key key)
{
    const struct view *view = comparison->now.walk.view;

    return arena_printf(view->tree.arena, "%s%s%s",
                        key.frame == COMPARISON_TOTAL ? "the total" : view_label(view, key.frame),
                        key.group ? " in " : "", group_name(&view->grouping, key.group));
}

static bool exceeds(double now, double expected, double fraction)
{
    return now - expected > fraction * fabs(expected);
}

static bool has_change_grown(const struct comparison *comparison, struct row_key key, const struct change *change,
                             double fraction)
{
    const struct call_tree *tree = &comparison->now.walk.view->tree;
    double expected = comparison_expected(comparison, change);

    return exceeds(change->now, expected, fraction) &&
           (function_is_of_program(call_tree_frame_name(tree, key.frame)) ||
            change->now - expected >= LIBRARY_SHARE * fabs(comparison->total.now));
}

static bool has_grown(const struct comparison *comparison, const struct compared *row, double fraction)
{
    for (const struct change *change = row->changes; change < row->changes + MEASURE_KIND_COUNT; change++)
        if (change->is_marked && has_change_grown(comparison, row->key, change, fraction))
            return !row->has_old_work;
    return false;
}

/* Returns the name of what has grown, or NULL if nothing has. `callee` receives the function that has most of a cause's
 * growth, if there is one. */
static const char *find_growth(const struct comparison *comparison, double fraction, const char **callee)
{
    const struct change *total = &comparison->total;

    for (size_t i = 0; i < comparison->causes.count; i++) {
        const struct compared_cause *cause = &comparison->causes.items[i];
        if (!has_change_grown(comparison, cause->row.key, &cause->row.changes[cause->kind], fraction))
            continue;
        *callee = cause->callee ? row_name(comparison, (struct row_key){0, cause->callee}) : NULL;
        return row_name(comparison, cause->row.key);
    }
    for (size_t i = 0; i < comparison->rows.count; i++)
        if (has_grown(comparison, &comparison->rows.items[i], fraction))
            return row_name(comparison, comparison->rows.items[i].key);
    for (size_t i = 0; i < comparison->groups.count; i++)
        if (has_grown(comparison, &comparison->groups.items[i], fraction))
            return row_name(comparison, comparison->groups.items[i].key);
    return total->is_marked && exceeds(total->now, total->base, fraction) ? "the total" : NULL;
}

/* It is false if the event is not sampled time, or if the side has values whose samples were not counted. */
static bool has_fewer_samples(const struct side *side, double count)
{
    return event_is_sampled_time(side->walk.scope->filter.event) && side->sampled_count < count &&
           (side->sampled_count > 0 || side->sampled_value == 0);
}

static bool is_doubtful(const struct comparison *comparison, const struct compared *row, double fraction)
{
    const struct change *change = &row->changes[MEASURE_CUMULATIVE];
    double expected = comparison_expected(comparison, change), total = fabs(comparison->total.now);
    double added = change->now - expected;

    if (change->p_value < 0 || !exceeds(change->now, fmax(expected, change->base), fraction))
        return false;
    /* The load moves the rates of work, so there only a larger share gives a reason to doubt. */
    if (comparison->common_factor != 1 && comparison_is_of_work(comparison))
        added = fmin(added, change->now - change->base * total / fabs(comparison->total.base));
    if (added >= GROSS_SHARE * total)
        return true;
    return comparison_is_substantial(comparison, row->key, change) &&
           ((change->share_p_value >= 0 ? change->share_p_value : change->p_value) <= LIKELY_P_VALUE ||
            has_fewer_samples(&comparison->base, FEW_SAMPLES) || has_fewer_samples(&comparison->now, FEW_SAMPLES));
}

/* Returns the doubtful row that has grown most for its size, or NULL. */
static const struct compared *find_doubt(const struct comparison *comparison, double fraction)
{
    const struct compared *found = NULL;
    double most = 0;

    for (const struct compared *row = comparison->rows.items; row < comparison->rows.items + comparison->rows.count;
         row++) {
        const struct change *change = &row->changes[MEASURE_CUMULATIVE];
        double deviance = statistics_deviance((struct exposed){comparison_expected(comparison, change), 1},
                                              (struct exposed){change->now, 1});
        if (!row->has_old_work && is_doubtful(comparison, row, fraction) && (!found || deviance > most)) {
            found = row;
            most = deviance;
        }
    }
    return found;
}

static bool check_evidence(const struct comparison *comparison, double fraction, struct error *err)
{
    const struct side *sides[] = {&comparison->base, &comparison->now};

    if (!comparison->test_count)
        return error_set(err, ERROR_INPUT, "each side needs at least %d windows", STATISTICS_LEAST_WINDOWS);
    for (size_t i = 0; i < COUNT_OF(sides); i++)
        if (has_fewer_samples(sides[i], LEAST_SAMPLES))
            return error_set(err, ERROR_INPUT, "the %s has %.0f samples, and each side needs at least %d",
                             i ? "selection" : "base", sides[i]->sampled_count, LEAST_SAMPLES);

    const struct compared *doubt = comparison->rows.count ? find_doubt(comparison, fraction) : NULL;
    return !doubt || error_set(err, ERROR_INPUT, "%s may have grown, but varies too much to be sure; compare more data",
                               row_name(comparison, doubt->key));
}

enum gate_verdict gate_judge(const struct comparison *comparison, double fraction, struct error *err)
{
    const char *callee = NULL, *grown = find_growth(comparison, fraction, &callee);

    if (grown) {
        error_set(err, ERROR_INPUT, "%s grew by more than %g%%%s%s", grown, 100 * fraction,
                  callee ? ", mostly in " : "", callee ? callee : "");
        return GATE_GREW;
    }
    if (check_evidence(comparison, fraction, err))
        return GATE_PASSED;
    error_wrap(err, "--fail-above cannot judge");
    return GATE_CANNOT_TELL;
}

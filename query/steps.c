/* query/steps.c: keeps a sum for each line and step that has data, and adds each window to those that it reaches. */
#include "query/steps.h"

#include <stdlib.h>

static struct arena *arena_of(const struct steps *steps)
{
    return steps->walk->view->tree.arena;
}

/* Returns the end of the step that has this moment. */
static int64_t step_end_ms(const struct steps *steps, int64_t time_ms)
{
    return steps->ends.from_ms + divide_up(time_ms - steps->ends.from_ms, steps->step_ms) * steps->step_ms;
}

/* Returns the part of a step that is in the selection's range. */
static struct time_range step_range(const struct steps *steps, int64_t end_ms)
{
    return time_range_overlap((struct time_range){end_ms - steps->step_ms, end_ms},
                              steps->walk->scope->selection->range);
}

/* Returns NULL if the arena fails. */
static struct step_sum *find_sum(struct steps *steps, uint32_t line, int64_t end_ms)
{
    struct step_key key = {line, MIN(MAX(end_ms, steps->ends.from_ms), steps->ends.to_ms)};
    uint32_t id = table_intern(arena_of(steps), &steps->sums, &key);

    return id == NO_ID ? NULL : &steps->sums.items[id];
}

/* Returns the time over which a delta's value is shared out. That includes the pause before its window, or steps that
 * fell into the pauses would be lower than the others. If each step has the same number of pauses, there is no need. */
static struct time_range span_to_share(const struct steps *steps, const struct selected_window *selected)
{
    struct placement placement = selected->placement;
    int64_t cadence_ms = MAX(placement.cadence_ms, 1);
    int64_t misfit_ms =
        llabs(steps->step_ms - MAX((int64_t)divide_rounding(steps->step_ms, cadence_ms), 1) * cadence_ms);

    if (!time_range_length_ms(placement.own))
        return (struct time_range){selected->window->end_ms - 1, selected->window->end_ms};
    return misfit_ms <= cadence_ms / 100 ? placement.own : placement.filled;
}

/* Each share is the growth of a rounded running sum, so the shares add up to the total exactly. */
static void share_out(struct steps *steps, const struct selected_window *selected, uint32_t line, struct amount total)
{
    struct time_range span = span_to_share(steps, selected);
    int64_t length_ms = time_range_length_ms(span);
    int64_t end_ms = MAX(step_end_ms(steps, span.from_ms + 1), steps->ends.from_ms);
    int128_t shared_value = 0, shared_count = 0;

    for (int64_t done_ms = 0; done_ms < length_ms; end_ms += steps->step_ms) {
        struct step_sum *sum = find_sum(steps, line, end_ms);
        if (!sum)
            return;
        done_ms = end_ms < steps->ends.to_ms ? MIN(end_ms - span.from_ms, length_ms) : length_ms;
        int128_t value = divide_rounding((int128_t)total.value * done_ms, length_ms);
        int128_t count = divide_rounding((int128_t)total.count * done_ms, length_ms);
        sum->value += value - shared_value;
        sum->count += count - shared_count;
        sum->has_share = true;
        shared_value = value;
        shared_count = count;
    }
}

static void add_rate(struct steps *steps, const struct selected_window *selected, struct step_key step, int64_t value,
                     int64_t weight_ms)
{
    const struct placement *placement = &selected->placement;
    struct step_rate_key key = {step, placement->run};
    uint32_t id = table_intern(arena_of(steps), &steps->rates, &key);
    double rate = walk_rate_value(steps->walk, selected, (double)value) * SECOND_MS /
                  (double)MAX(time_range_length_ms(placement->own) - selected->window->paused_ms, 1);

    if (id == NO_ID)
        return;
    struct time_range observed = time_range_overlap(placement->own, step_range(steps, step.end_ms));
    steps->rates.items[id].while_observed += rate * (double)time_range_length_ms(observed);
    steps->rates.items[id].while_standing += rate * (double)weight_ms;
}

/* Adds a gauge's snapshot, or the rate of a delta's window, to each step for which it stands. */
static void add_level(struct steps *steps, const struct selected_window *selected, uint32_t line, struct amount total)
{
    const struct scope *scope = steps->walk->scope;
    struct time_range stands = selected->placement.stands, range = scope->selection->range;
    struct time_range reached = {MIN(stands.from_ms, selected->placement.own.from_ms), stands.to_ms};

    coverage_add(&steps->lines.items[line], arena_of(steps), stands);
    if (stands.to_ms == scope->presence->awaited.from_ms && range.to_ms < TIME_MAX_MS)
        reached.to_ms = scope->presence->awaited.to_ms;
    reached = time_range_overlap(reached, range);
    for (int64_t end_ms = MAX(step_end_ms(steps, reached.from_ms + 1), steps->ends.from_ms);
         end_ms <= MIN(step_end_ms(steps, reached.to_ms), steps->ends.to_ms); end_ms += steps->step_ms) {
        int64_t weight_ms = presence_weight_ms(scope->presence, stands, step_range(steps, end_ms));
        if (scope->kind == KIND_DELTA)
            add_rate(steps, selected, (struct step_key){line, end_ms}, total.value, weight_ms);
        struct step_sum *sum = scope->kind == KIND_GAUGE && weight_ms ? find_sum(steps, line, end_ms) : NULL;
        if (sum) {
            sum->value += (int128_t)total.value * weight_ms;
            sum->count += (int128_t)total.count * weight_ms;
        }
    }
}

void steps_add(struct steps *steps, const struct selected_window *selected, uint32_t line, struct amount total)
{
    if (line >= steps->lines.count && !array_extend(arena_of(steps), &steps->lines, line + 1))
        return;
    bool is_gauge = steps->walk->scope->kind == KIND_GAUGE;
    if (!is_gauge && selected->weight)
        share_out(steps, selected, line, total);
    if ((is_gauge || steps->wants_rates) && time_range_length_ms(selected->placement.stands))
        add_level(steps, selected, line, total);
}

void steps_finish(struct steps *steps)
{
    for (size_t i = 0; i < steps->lines.count; i++)
        coverage_merge(&steps->lines.items[i], 0);
    for (size_t i = 0; i < steps->rates.count; i++) {
        const struct step_rate *rate = &steps->rates.items[i];
        struct step_key step = rate->key.step;
        int64_t observed_ms, weight_ms = presence_run_weight_ms(steps->walk->scope->presence, (uint32_t)rate->key.run,
                                                                step_range(steps, step.end_ms), &observed_ms);
        struct step_sum *sum = weight_ms ? find_sum(steps, (uint32_t)step.line, step.end_ms) : NULL;
        if (sum)
            sum->rate +=
                observed_ms ? rate->while_observed / (double)observed_ms * (double)weight_ms : rate->while_standing;
    }
}

/* Returns for how much of `range` any window of a line stands. */
static int64_t covered_ms(const struct presence *presence, const struct coverage *line, struct time_range range)
{
    struct time_range level_range = presence_range(presence, range);
    const struct time_range *span = coverage_after(line, level_range.from_ms);
    int64_t total_ms = 0;

    for (; span != coverage_end(line) && span->from_ms < level_range.to_ms; span++)
        total_ms += presence_weight_ms(presence, *span, range);
    return total_ms;
}

struct step_reading steps_read(const struct steps *steps, struct step_key key)
{
    const struct scope *scope = steps->walk->scope;
    uint32_t id = table_find(&steps->sums, &key);

    if (id == NO_ID)
        return (struct step_reading){0};
    const struct step_sum *sum = &steps->sums.items[id];
    struct time_range range = step_range(steps, key.end_ms);
    int64_t weight_ms = scope->presence ? covered_ms(scope->presence, &steps->lines.items[key.line], range) : 0;
    int64_t divisor = scope->kind == KIND_GAUGE ? MAX(weight_ms, 1) : 1;
    return (struct step_reading){
        .has_value = scope->kind == KIND_GAUGE || sum->has_share,
        .has_rate = scope->kind == KIND_DELTA && weight_ms > 0,
        .amount = {clamp_to_int64(divide_rounding(sum->value, divisor)),
                   clamp_to_int64(divide_rounding(sum->count, divisor))},
        .rate = sum->rate / (double)MAX(weight_ms, 1),
        .observed_ms = scope->presence ? coverage_within_ms(&scope->presence->observed, range) : 0,
    };
}

/* query/steps.c: keeps a sum for each line and step that has data, and adds each window to those that it reaches.
 *
 * A presence has an item for each profile of a process that pauses between them. So a long range of a delta is read in
 * slices, each with a presence of its own. */
#include "query/steps.h"

#include <stdlib.h>

#include "query/resolve.h"

/* A slice has about SLICE_SERIES_MS of data, added up over its series. It is never shorter than LEAST_SLICE_MS, because
 * the windows around each slice are read too. */
#define SLICE_SERIES_MS (30 * DAY_MS)
#define LEAST_SLICE_MS (3 * HOUR_MS)
#define MAX_SLICES 1000

static struct arena *arena_of(const struct steps *steps)
{
    return steps->walk->view->tree.arena;
}

int64_t step_round_up_ms(int64_t least_ms)
{
    static const int64_t round_seconds[] = {10, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200};

    for (size_t i = 0; i < COUNT_OF(round_seconds); i++)
        if (round_seconds[i] * SECOND_MS >= least_ms)
            return round_seconds[i] * SECOND_MS;
    return divide_up(least_ms, DAY_MS) * DAY_MS;
}

int64_t step_end_ms(const struct steps *steps, int64_t time_ms)
{
    return steps->ends.from_ms + divide_up(time_ms - steps->ends.from_ms, steps->step_ms) * steps->step_ms;
}

struct time_range step_range(const struct steps *steps, int64_t end_ms)
{
    return time_range_overlap((struct time_range){end_ms - steps->step_ms, end_ms},
                              steps->walk->scope->selection->range);
}

struct step_sum *steps_find_sum(struct steps *steps, uint32_t line, int64_t end_ms)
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
void steps_share_out(struct steps *steps, struct time_range span, uint32_t line, struct amount total)
{
    int64_t length_ms = time_range_length_ms(span);
    int64_t end_ms = MAX(step_end_ms(steps, span.from_ms + 1), steps->ends.from_ms);
    int128_t shared_value = 0, shared_count = 0;

    for (int64_t done_ms = 0; done_ms < length_ms; end_ms += steps->step_ms) {
        struct step_sum *sum = steps_find_sum(steps, line, end_ms);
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
    uint32_t id = table_intern(&steps->slice_arena, &steps->rates, &key);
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

    if (line < steps->lines.count)
        coverage_add(&steps->lines.items[line], &steps->slice_arena, stands);
    if (stands.to_ms == scope->presence->awaited.from_ms && range.to_ms < TIME_MAX_MS)
        reached.to_ms = scope->presence->awaited.to_ms;
    reached = time_range_overlap(reached, range);
    for (int64_t end_ms = MAX(step_end_ms(steps, reached.from_ms + 1), steps->ends.from_ms);
         end_ms <= MIN(step_end_ms(steps, reached.to_ms), steps->ends.to_ms); end_ms += steps->step_ms) {
        int64_t weight_ms = presence_weight_ms(scope->presence, stands, step_range(steps, end_ms));
        if (scope->kind == KIND_DELTA)
            add_rate(steps, selected, (struct step_key){line, end_ms}, total.value, weight_ms);
        struct step_sum *sum = scope->kind == KIND_GAUGE && weight_ms ? steps_find_sum(steps, line, end_ms) : NULL;
        if (sum) {
            sum->value += (int128_t)total.value * weight_ms;
            sum->count += (int128_t)total.count * weight_ms;
            sum->has_share = true;
        }
    }
}

void steps_add(struct steps *steps, const struct selected_window *selected, uint32_t line, struct amount total)
{
    if (line >= steps->lines.count && (!line || !steps->lines_are_parts) &&
        !array_extend(&steps->slice_arena, &steps->lines, line + 1))
        return;
    bool is_gauge = steps->walk->scope->kind == KIND_GAUGE;
    if (!is_gauge && selected->weight)
        steps_share_out(steps, span_to_share(steps, selected), line, total);
    if ((is_gauge || steps->wants_rates) && time_range_length_ms(selected->placement.stands))
        add_level(steps, selected, line, total);
}

bool steps_can_add(const struct steps *steps, const struct selected_window *a, const struct selected_window *b)
{
    struct time_range step = step_range(steps, step_end_ms(steps, a->window->end_ms));
    struct time_range reached = time_range_join(b->placement.filled, b->placement.stands);

    return steps->walk->scope->kind == KIND_DELTA && a->placement.run == b->placement.run &&
           time_range_length_ms(b->placement.own) && reached.from_ms >= step.from_ms && reached.to_ms <= step.to_ms;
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

/* Moves all that needs the presence of the current slice into the sums. */
static void end_slice(struct steps *steps)
{
    for (size_t i = 0; i < steps->lines.count; i++)
        coverage_merge(&steps->lines.items[i]);
    for (size_t i = 0; i < steps->rates.count; i++) {
        const struct step_rate *rate = &steps->rates.items[i];
        struct step_key step = rate->key.step;
        int64_t observed_ms, weight_ms = presence_run_weight_ms(steps->walk->scope->presence, (uint32_t)rate->key.run,
                                                                step_range(steps, step.end_ms), &observed_ms);
        struct step_sum *sum = weight_ms ? steps_find_sum(steps, (uint32_t)step.line, step.end_ms) : NULL;
        if (sum)
            sum->rate +=
                observed_ms ? rate->while_observed / (double)observed_ms * (double)weight_ms : rate->while_standing;
    }

    const struct presence *presence = steps->walk->scope->presence;
    for (size_t i = 0; presence && steps->sums.items && i < steps->sums.count; i++) {
        struct step_sum *sum = &steps->sums.items[i];
        struct time_range range = step_range(steps, sum->key.end_ms);
        if (sum->key.line >= (int64_t)steps->lines.count || !time_range_length_ms(range))
            continue;
        sum->weight_ms += covered_ms(presence, &steps->lines.items[sum->key.line], range);
        sum->observed_ms += coverage_within_ms(&presence->observed, range);
    }
}

/* Reads the walk's scope, but only the part `range` of it. */
static bool read_slice(struct steps *steps, struct dataset *dataset, struct time_range range, struct error *err)
{
    const struct scope *whole = steps->walk->scope;
    struct selection selection = *whole->selection;
    struct scope scope = *whole;

    selection.range = range;
    scope.selection = &selection;
    steps->walk->scope = &scope;
    steps->slice_arena.limit_bytes = arena_of(steps)->limit_bytes;
    bool ok =
        (scope.kind != KIND_DELTA ||
         resolve_presence(dataset, &scope, time_range_widened(range, PRESENCE_MARGIN_MS), &steps->slice_arena, err)) &&
        dataset_read(dataset, &scope, &steps->walk->consumer, err);
    if (ok)
        end_slice(steps);
    ok = ok && arena_check(&steps->slice_arena, err) && arena_check(arena_of(steps), err);
    steps->walk->scope = whole;
    arena_release(&steps->slice_arena);
    memset(&steps->rates, 0, sizeof steps->rates);
    memset(&steps->lines, 0, sizeof steps->lines);
    return ok;
}

/* A slice has whole steps, unless a step is too long for that. */
static int64_t choose_slice_ms(const struct steps *steps)
{
    const struct scope *scope = steps->walk->scope;
    int64_t extent_ms = time_range_length_ms(scope->extent);
    double series_ms = 0;

    for (size_t i = 0; i < scope->catalog->windows.count; i++)
        if (scope->filter.includes(&scope->filter, scope->catalog, profile_window_series(scope->catalog, i)))
            series_ms += (double)time_range_length_ms(window_span(&scope->catalog->windows.items[i]));

    int64_t slice_ms = MAX(extent_ms / (int64_t)MIN(series_ms / SLICE_SERIES_MS + 1, MAX_SLICES), LEAST_SLICE_MS);
    return slice_ms < steps->step_ms ? slice_ms : divide_up(slice_ms, steps->step_ms) * steps->step_ms;
}

bool steps_collect(struct steps *steps, struct dataset *dataset, struct error *err)
{
    const struct scope *scope = steps->walk->scope;
    struct time_range rest = scope->selection->range, data = time_range_overlap(rest, scope->extent);

    if (dataset->reader && scope->kind == KIND_DELTA && time_range_length_ms(data)) {
        int64_t slice_ms = choose_slice_ms(steps);
        /* The newest slice comes first, as the newest segment does. */
        for (int64_t from_ms = step_end_ms(steps, data.to_ms) - slice_ms; from_ms > data.from_ms; from_ms -= slice_ms) {
            if (from_ms >= rest.to_ms)
                continue;
            if (!read_slice(steps, dataset, (struct time_range){from_ms, rest.to_ms}, err))
                return false;
            rest.to_ms = from_ms;
        }
    }
    return read_slice(steps, dataset, rest, err);
}

/* A step without a sum reads as all zeros. */
static struct step_sum sum_of(const struct steps *steps, struct step_key key)
{
    uint32_t id = table_find(&steps->sums, &key);

    return id == NO_ID ? (struct step_sum){0} : steps->sums.items[id];
}

struct step_reading steps_read(const struct steps *steps, struct step_key key)
{
    enum kind kind = steps->walk->scope->kind;
    struct step_sum sum = sum_of(steps, key);
    struct step_sum whole = steps->lines_are_parts ? sum_of(steps, (struct step_key){0, key.end_ms}) : sum;
    int64_t weight_ms = MAX(whole.weight_ms, 1);

    return (struct step_reading){
        .has_value = whole.has_share,
        .has_rate = kind == KIND_DELTA && whole.weight_ms > 0,
        .amount = wide_amount_divide((struct wide_amount){sum.value, sum.count}, kind == KIND_GAUGE ? weight_ms : 1),
        .rate = sum.rate / (double)weight_ms,
        .observed_ms = whole.observed_ms,
    };
}

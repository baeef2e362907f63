/* query/explain/growth.c: looks at each function for the stretch in which it stands out most. The strongest of those
 * stretches is then handed to query/causes.c, and so is any other that lies at another time.
 *
 * Work is judged by its share of the total, which does not vary with the load. Waits, levels, and work that has nothing
 * beside it are judged by their rates, and must have grown more than the load. */
#include "query/explain/growth.h"

#include <math.h>

#include "query/causes.h"
#include "query/common_factor.h"
#include "query/runtime_frames.h"

/* One event gives findings at this many different times, and this many at each. */
#define MAX_STRETCHES 3
#define MAX_CAUSES 3
/* Other work is a measure of the load if it has this many samples, and this share of the total. */
#define LEAST_REST_SAMPLES 20
#define LEAST_REST_SHARE 0.03
/* A function follows the load if its rate varies this many times as much as its share. */
#define FOLLOWING_FACTOR 2
/* Such a function is expected to fall with the load, but not below this factor, so that a finding is always a rise. */
#define LEAST_LOAD_FACTOR 0.7
/* An old leak adds little in proportion. So a level that grows steadily needs only this factor and share. */
#define STEADY_FACTOR 1.05
#define STEADY_SHARE 0.03
/* A function under this share of the total is no suspect. */
#define LEAST_SUSPECT_SHARE 0.01
/* A level varies by at least this fraction, however steady its few snapshots were. */
#define LEVEL_VARIATION 0.05
/* Load comes and goes, so a change in everything needs this factor. */
#define EVERYTHING_FACTOR 3
/* It must also be this many times beyond any earlier step. So must a level that has risen only briefly. */
#define HISTORY_FACTOR 1.5

/* One function, as it is judged. */
struct measure {
    struct series_view by_rate, by_share;
    bool uses_share;
};

struct lead {
    struct stretch stretch;
    double deviance;
};

static struct series_view series_of(const struct growth_search *search, const struct exposed *points, double sum,
                                    double sum_of_squares)
{
    const struct yardstick *yardstick = search->yardstick;
    double size = fmax(sum > 0 ? sum_of_squares / sum : 0, yardstick->sample_size);

    if (yardstick->largest_event > 0)
        size = fmin(size, yardstick->largest_event);
    if (search->table.is_gauge) {
        /* The same objects are in one snapshot after another, so the size of each says nothing about chance. */
        double level = exposed_rate(series_sum(points, search->range));
        size = fmax(fmax(yardstick->sample_size, 1), LEVEL_VARIATION * LEVEL_VARIATION * level);
    }
    return (struct series_view){points, search->base, search->range, search->inquiry->has_default_base,
                                .sample_size = size};
}

struct series_view growth_total_series(const struct growth_search *search)
{
    return series_of(search, search->table.totals, search->table.sum, search->table.sum_of_squares);
}

static struct stretch usual_steps(const struct growth_search *search)
{
    return search->base.first < search->base.end ? search->base : search->range;
}

/* The result is valid until the next call. */
static struct measure measure_function(struct growth_search *search, uint32_t frame, enum measure_kind kind)
{
    const struct step_row *row = &search->table.rows.items[frame];

    step_table_points(&search->table, frame, kind, false, search->rates);
    step_table_points(&search->table, frame, kind, true, search->shares);

    struct measure measure = {series_of(search, search->rates, row->sum, row->sum_of_squares)};
    struct exposed usual = series_sum(search->shares, usual_steps(search));
    double rest = usual.exposure - usual.amount;
    measure.by_share = measure.by_rate;
    measure.by_share.points = search->shares;
    measure.by_share.is_share = true;
    measure.uses_share = search->is_work && rest >= LEAST_REST_SHARE * usual.exposure &&
                         rest >= LEAST_REST_SAMPLES * growth_total_series(search).sample_size;
    return measure;
}

static const struct series_view *tested_series(const struct measure *measure)
{
    return measure->uses_share ? &measure->by_share : &measure->by_rate;
}

/* Returns the most snapshots that one instance has in a stretch. */
static double count_snapshots(const struct growth_search *search, struct stretch stretch)
{
    double most = 0;

    for (size_t i = 0; i < search->table.instances.count; i++)
        most = fmax(most, series_sum(search->table.instances.items[i].points, stretch).exposure);
    return most;
}

/* The whole plan's base shows how far the series has gone before, which may be more than the chosen base does. */
static bool is_unprecedented(const struct growth_search *search, struct series_view series, struct stretch stretch,
                             int sign)
{
    struct contrast history;

    if (series_has_base(&series))
        series.base = step_plan_side(&search->table.plan, SIDE_BASE);
    if (!series_contrast(&series, stretch, &history))
        return false;

    double found = exposed_rate(history.found);
    return sign > 0 ? found >= HISTORY_FACTOR * history.most_rate : HISTORY_FACTOR * found <= history.least_rate;
}

/* A snapshot or two may have caught a burst of requests. */
static bool is_passing_level(const struct growth_search *search, const struct series_view *series,
                             struct stretch stretch)
{
    double count = count_snapshots(search, stretch);

    if (search->yardstick->piles_up && count < 2 && count_snapshots(search, search->range) >= 2)
        return true;
    return (count < 3 || series_sum(series->points, (struct stretch){stretch.end, series->range.end}).exposure > 0) &&
           !is_unprecedented(search, *series, stretch, 1);
}

/* `contrast` is one of the measure's tested series. The load is known to have risen by no more than `most_load`. */
static bool stands_out(const struct growth_search *search, const struct measure *measure,
                       const struct contrast *contrast, double most_load)
{
    struct series_view totals = growth_total_series(search);
    struct yardstick yardstick = *search->yardstick;
    struct contrast rate, total;
    double load = 1;

    if (!series_contrast(&measure->by_rate, contrast->stretch, &rate) ||
        !series_contrast(&totals, contrast->stretch, &total))
        return false;

    if (search->table.is_gauge && is_passing_level(search, &measure->by_rate, contrast->stretch))
        return false;

    double usual = exposed_rate(rate.usual), found = exposed_rate(rate.found);
    double usual_rest = exposed_rate(total.usual) - usual, found_rest = exposed_rate(total.found) - found;
    /* If the load has fallen, a function would have fallen with it only if the base shows that it follows the load. */
    bool follows_load = rate.dispersion > FOLLOWING_FACTOR * contrast->dispersion;
    if (measure->uses_share) {
        load =
            usual_rest > 0 ? fmax(fmin(found_rest / usual_rest, most_load), follows_load ? LEAST_LOAD_FACTOR : 1) : 1;
    } else if (search->is_work) {
        load = EVERYTHING_FACTOR / yardstick.least_factor;
    } else if (search->table.is_gauge && series_grows_steadily(&measure->by_rate)) {
        yardstick.least_factor = STEADY_FACTOR;
        yardstick.least_share = STEADY_SHARE;
    } else { /* More requests in flight hold more memory and goroutines, and wait more. */
        load = subject_load(search->subject, search->inquiry, contrast->stretch);
    }
    return yardstick_is_met(&yardstick, load * usual, found, exposed_rate(total.found)) &&
           contrast_is_significant(contrast);
}

/* This quick test spares most functions the search. */
static bool is_ever_large(const struct growth_search *search, const float *amounts)
{
    double least_share = search->table.is_gauge ? STEADY_SHARE : search->yardstick->least_share;

    for (size_t i = search->range.first; amounts && i < search->range.end; i++) {
        struct exposed total = search->table.totals[i];
        if (amounts[i] > 0 && amounts[i] >= least_share * total.amount &&
            amounts[i] >= search->yardstick->least_rise * total.exposure)
            return true;
    }
    return false;
}

static bool has_measure(const struct growth_search *search, uint32_t frame, enum measure_kind kind)
{
    float *const *amounts = search->table.rows.items[frame].amounts;
    double sums[MEASURE_KIND_COUNT] = {0};

    if (kind == MEASURE_CUMULATIVE || !amounts[kind] || !amounts[MEASURE_CUMULATIVE])
        return kind == MEASURE_CUMULATIVE && amounts[kind];
    for (size_t i = usual_steps(search).first; i < search->range.end; i++)
        for (size_t other = 0; other < MEASURE_KIND_COUNT; other++)
            sums[other] += amounts[other][i];
    return search->is_work && self_is_distinct(sums[MEASURE_SELF], sums[MEASURE_CUMULATIVE]);
}

/* A window counts for the step in which it ends, and a long one began before that step. */
static int64_t start_of_windows(const struct growth_search *search, struct stretch stretch)
{
    struct stretch first = {stretch.first, stretch.first + 1};
    struct time_range step = step_plan_range(&search->table.plan, first);
    double count = (double)step_table_count_instances(&search->table, first);
    double seconds = search->table.is_gauge || count == 0 ? 0 : search->table.totals[first.first].exposure / count;

    return MAX(MIN(step.from_ms, step.to_ms - (int64_t)seconds * SECOND_MS),
               search->table.plan.sides[SIDE_NOW].range.from_ms);
}

struct finding growth_finding(const struct growth_search *search, enum finding_kind kind,
                              const struct series_view *series, const struct contrast *contrast)
{
    struct finding finding = inquiry_finding(search->inquiry, series, contrast);
    double total = exposed_rate(series_sum(search->table.totals, contrast->stretch));

    finding.kind = kind;
    finding.service = search->subject->name;
    finding.instance = search->table.source.selections[SIDE_NOW].instance;
    finding.instance_count = step_table_count_instances(&search->table, search->range);
    finding.event = growth_event(search);
    finding.unit = arena_printf(search->inquiry->arena, "%s", search->table.unit);
    finding.is_level = search->table.is_gauge;
    finding.grows_steadily = finding.is_level && series_grows_steadily(series);
    finding.time.from_ms = start_of_windows(search, contrast->stretch);
    finding.base_has_samples = series_sum(search->table.totals, search->base).amount > 0;
    double usual_total = exposed_rate(series_sum(search->table.totals, search->base));
    finding.usual_share = usual_total > 0 ? finding.usual / usual_total : 0;
    finding.share = total > 0 ? finding.found / total : 0;

    double count = (double)step_table_count_instances(&search->table, contrast->stretch),
           rise = fabs(finding.found - finding.usual);
    finding.weight = yardstick_cores(search->yardstick, count * rise, count * fmax(total, rise)) *
                     finding_seconds(&finding, search->inquiry);
    return finding;
}

static const char *keep_name(const struct growth_search *search, uint32_t frame)
{
    return frame ? arena_printf(search->inquiry->arena, "%s", view_label(&search->table.view, frame)) : NULL;
}

static void add_cause(struct growth_search *search, struct stretch stretch, const struct cause *cause)
{
    const struct suspect *suspect = cause->suspect;
    struct measure measure =
        measure_function(search, suspect->frame, suspect->is_self ? MEASURE_SELF : MEASURE_CUMULATIVE);
    const char *name = keep_name(search, suspect->frame);
    bool is_in_runtime = !function_is_of_program(name) && !cause->caller && !cause->callee;
    bool has_no_stack = strcmp(name, FRAME_NO_STACK) == 0;
    struct contrast contrast;

    /* The stretch is that of the strongest function, and this one may have grown for only a part of it. */
    if (series_find_change(tested_series(&measure), 1, &contrast) && stands_out(search, &measure, &contrast, INFINITY))
        stretch = contrast.stretch;
    if ((is_in_runtime && !has_no_stack && search->yardstick->may_be_idle) ||
        !series_contrast(&measure.by_rate, stretch, &contrast))
        return;

    struct finding finding = growth_finding(search, FINDING_FUNCTION, &measure.by_rate, &contrast);
    finding.function = has_no_stack ? NULL : name;
    finding.caller = keep_name(search, cause->caller);
    finding.callee = keep_name(search, cause->callee);
    finding.is_self = suspect->is_self;
    finding.is_in_runtime = is_in_runtime && !has_no_stack;
    for (size_t i = search->first_finding; i < search->inquiry->findings.count; i++) {
        const char *known = search->inquiry->findings.items[i].function;
        if (strcmp(known ? known : FRAME_NO_STACK, name) == 0)
            return;
    }
    array_add(search->inquiry->arena, &search->inquiry->findings, finding);
}

static double find_common_factor(struct growth_search *search, const struct contrast *total)
{
    struct factor_poll poll = {&search->table.arena,      total->usual.amount,
                               total->found.amount,       total->usual.exposure,
                               total->found.exposure,     growth_total_series(search).sample_size,
                               .is_work = search->is_work};

    /* An idle service has no mix of work that more load could have multiplied. */
    if (!search->is_work || total->usual.amount < LEAST_REST_SAMPLES * poll.sample_size)
        return 1;
    for (uint32_t frame = 1; frame < search->table.rows.count; frame++) {
        struct series_view series = {search->rates, total->base, search->range};
        struct contrast contrast;
        if (!search->table.rows.items[frame].amounts[MEASURE_SELF])
            continue;
        step_table_points(&search->table, frame, MEASURE_SELF, false, search->rates);
        if (series_contrast(&series, total->stretch, &contrast))
            factor_poll_add(&poll, contrast.usual.amount, contrast.found.amount);
    }
    return factor_poll_result(&poll);
}

/* Returns whether any of the suspects is marked. */
static bool list_suspects(struct growth_search *search, const struct contrast *total, double factor,
                          suspect_array *suspects)
{
    double least = LEAST_SUSPECT_SHARE * exposed_rate(total->found);
    bool has_mark = false;

    for (uint32_t frame = 1; frame < search->table.rows.count; frame++) {
        for (size_t kind = 0; kind < MEASURE_KIND_COUNT; kind++) {
            struct contrast rate, tested;
            if (!has_measure(search, frame, kind))
                continue;
            struct measure measure = measure_function(search, frame, kind);
            if (!series_contrast(&measure.by_rate, total->stretch, &rate) || exposed_rate(rate.found) < least ||
                !series_contrast(tested_series(&measure), total->stretch, &tested))
                continue;
            struct suspect suspect = {frame, kind == MEASURE_SELF, factor * exposed_rate(rate.usual),
                                      exposed_rate(rate.found),
                                      tested.dispersion / fmin(rate.usual.exposure, rate.found.exposure)};
            suspect.is_marked =
                (!search->is_work || suspect.observed >= search->yardstick->least_factor * suspect.expected) &&
                stands_out(search, &measure, &tested, factor);
            has_mark |= suspect.is_marked;
            array_add(&search->table.arena, suspects, suspect);
        }
    }
    return has_mark;
}

/* Sets `factor` to that by which the rest has changed. */
static bool add_causes(struct growth_search *search, struct stretch stretch, double *factor, struct error *err)
{
    struct series_view totals = growth_total_series(search);
    suspect_array suspects = {0};
    struct contrast total;
    struct summary tree;
    struct scope scope;

    *factor = 1;
    if (!series_contrast(&totals, stretch, &total))
        return true;
    *factor = find_common_factor(search, &total);
    if (!list_suspects(search, &total, *factor, &suspects))
        return true;
    if (!step_table_summarize(&search->table, stretch, &scope, &tree, err))
        return false;

    bool is_idle = total.usual.amount < LEAST_REST_SAMPLES * totals.sample_size;
    bool waits = !search->is_work || search->yardstick->piles_up;
    cause_array causes = causes_find(
        &(struct cause_search){&tree, .prefers_leaves = waits || is_idle, .max_causes = MAX_CAUSES}, suspects);
    for (size_t i = 0; i < causes.count; i++)
        add_cause(search, stretch, &causes.items[i]);
    return true;
}

/* A short spike during a lasting change is another time. */
static bool are_same_time(struct stretch a, struct stretch b)
{
    size_t first = MAX(a.first, b.first), end = MIN(a.end, b.end);

    return first < end && 2 * (end - first) >= MAX(a.end, b.end) - MIN(a.first, b.first);
}

/* Returns the strongest lead at another time than the `count` earlier ones. Its stretch is empty if there is none. */
static struct lead find_lead(struct growth_search *search, const struct lead *earlier, size_t count)
{
    struct lead best = {0};

    for (uint32_t frame = 1; frame < search->table.rows.count; frame++) {
        for (size_t kind = 0; kind < MEASURE_KIND_COUNT; kind++) {
            struct contrast contrast;
            if (!is_ever_large(search, search->table.rows.items[frame].amounts[kind]) ||
                !has_measure(search, frame, kind))
                continue;
            struct measure measure = measure_function(search, frame, kind);
            if (!series_find_change(tested_series(&measure), 1, &contrast) || contrast.deviance <= best.deviance)
                continue;
            bool is_new = true;
            for (size_t i = 0; i < count; i++)
                is_new &= !are_same_time(earlier[i].stretch, contrast.stretch);
            if (is_new && stands_out(search, &measure, &contrast, INFINITY))
                best = (struct lead){contrast.stretch, contrast.deviance};
        }
    }
    return best;
}

static bool search_functions(struct growth_search *search, struct error *err)
{
    struct lead leads[MAX_STRETCHES];
    double factor;

    for (size_t i = 0; i < MAX_STRETCHES; i++) {
        leads[i] = find_lead(search, leads, i);
        if (leads[i].stretch.first == leads[i].stretch.end)
            break;
        if (!add_causes(search, leads[i].stretch, &factor, err))
            return false;
    }
    return true;
}

static bool search_everything(struct growth_search *search, int sign, struct error *err)
{
    struct series_view series = growth_total_series(search);
    struct contrast contrast;
    double factor = 0;

    if (!series_find_change(&series, sign, &contrast))
        return true;

    double usual = exposed_rate(contrast.usual), found = exposed_rate(contrast.found);
    double low = fmin(usual, found), high = fmax(usual, found);
    if (!yardstick_is_met(search->yardstick, low, high, high) || !contrast_is_significant(&contrast))
        return true;
    /* Several functions that have grown together each have little more of the total, and show only here. */
    if (sign > 0 && !add_causes(search, contrast.stretch, &factor, err))
        return false;
    if (high >= EVERYTHING_FACTOR * low && is_unprecedented(search, series, contrast.stretch, sign) &&
        (sign < 0 || factor >= EVERYTHING_FACTOR || search->inquiry->findings.count == search->first_finding))
        array_add(search->inquiry->arena, &search->inquiry->findings,
                  growth_finding(search, FINDING_EVERYTHING, &series, &contrast));
    return true;
}

/* Some producers store nothing for a time in which nobody waited, although they were recording. */
static void assume_no_waits(struct growth_search *search)
{
    struct stretch base = step_plan_side(&search->table.plan, SIDE_BASE);

    if (search->table.is_gauge || search->is_work || series_sum(search->table.totals, base).exposure > 0)
        return;
    for (size_t i = 0; i < step_plan_count(&search->table.plan); i++)
        if (search->table.totals[i].exposure == 0)
            search->table.totals[i].exposure = search->subject->observed[i].exposure;
}

bool growth_search_run(struct growth_search *search, const struct step_source *source, struct error *err)
{
    struct step_table *table = &search->table;

    if (!step_table_read(table, source, &search->inquiry->plan, err))
        return false;
    if (table->has_negative)
        return error_set(err, ERROR_INPUT, "it has negative values");
    if (!table->unit)
        return true;
    search->yardstick = yardstick_find(growth_event(search), table->unit, table->is_gauge);
    /* What --focus keeps has no other work beside it, so it is judged as a wait is. */
    search->is_work = event_is_work(growth_event(search), !table->is_gauge) && !source->view.focus;
    assume_no_waits(search);
    search->base = inquiry_series(search->inquiry, table->totals).base;
    search->range = step_plan_side(&table->plan, SIDE_NOW);
    search->rates = arena_array(&table->arena, step_plan_count(&table->plan), sizeof *search->rates);
    search->shares = arena_array(&table->arena, step_plan_count(&table->plan), sizeof *search->shares);
    search->first_finding = search->inquiry->findings.count;
    if (!arena_check(&table->arena, err) || !search_functions(search, err))
        return false;
    if (search->is_work && !search->yardstick->piles_up &&
        (!search_everything(search, 1, err) ||
         (strcmp(growth_event(search), EVENT_CPU) == 0 && !search_everything(search, -1, err))))
        return false;
    return arena_check(&table->arena, err);
}

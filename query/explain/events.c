/* query/explain/events.c: first searches the mean of all instances. If that shows nothing, it looks for the instance
 * that has grown most against its siblings, and searches that one by itself. */
#include "query/explain/events.h"

#include <math.h>

#include "query/explain/growth.h"

/* An instance is searched by itself if it has grown this much more than its siblings. */
#define ODD_INSTANCE_FACTOR 1.3
/* If no function is the cause, it must have risen or fallen by this factor against them. */
#define ODD_INSTANCE_FINDING_FACTOR 3
/* An instance that has not changed is compared with its siblings if it has this many times their total. */
#define OUTLIER_FACTOR 1.5
/* Only a function with this share of its total counts then, and it is ranked lower by this factor, being no news. */
#define OUTLIER_SHARE 0.2
#define OUTLIER_WEIGHT 0.1
/* With fewer CPU samples in the range, only a gross change can show. */
#define FEW_SAMPLES 100

/* An instance, and how it compares with what its siblings did at the same times. */
struct odd_instance {
    const struct step_instance *instance;
    struct contrast contrast;
    double factor; /* It has risen, or fallen, this many times as much as they have. */
};

/* Returns a series in which an instance has a rate of 1 wherever it is like its siblings. */
static struct series_view against_siblings(struct growth_search *search, const struct step_instance *instance)
{
    struct series_view series = growth_total_series(search);

    for (size_t i = 0; i < step_plan_count(&search->table.plan); i++) {
        struct exposed own = instance->points[i], total = search->table.totals[i];
        struct exposed siblings = {total.amount - own.amount, total.exposure - own.exposure};
        /* The exposure is what a sibling would have had. It is never quite 0, so that a wait can start from nothing. */
        double expected = fmax(exposed_rate(siblings), search->yardstick->least_rise) * own.exposure;
        search->shares[i] = (struct exposed){own.amount, siblings.exposure > 1e-6 ? expected : 0};
    }
    series.points = search->shares;
    return series;
}

/* Returns the instance that has grown most against its siblings, or with a `sign` of -1, that has fallen most. */
static struct odd_instance find_odd_instance(struct growth_search *search, int sign)
{
    struct odd_instance best = {0};

    for (size_t i = 0; i < search->table.instances.count; i++) {
        struct odd_instance odd = {&search->table.instances.items[i]};
        struct series_view series = against_siblings(search, odd.instance);
        if (series_sum(series.points, search->base).exposure == 0 || !series_find_change(&series, sign, &odd.contrast))
            continue;
        odd.factor = pow(exposed_rate(odd.contrast.found) / exposed_rate(odd.contrast.usual), sign);
        if (odd.factor >= ODD_INSTANCE_FACTOR && odd.contrast.deviance > best.contrast.deviance &&
            contrast_is_significant(&odd.contrast))
            best = odd;
    }
    return best;
}

static bool has_findings(const struct growth_search *search)
{
    return search->inquiry->findings.count > search->first_finding;
}

/* What one of many instances does can vanish in their mean. */
static bool search_odd_instance(struct growth_search *all, int sign, struct error *err)
{
    struct odd_instance odd = find_odd_instance(all, sign);
    struct step_source source = all->table.source;
    struct growth_search one = {all->inquiry, all->subject};

    if (!odd.instance || (sign < 0 && odd.factor < ODD_INSTANCE_FINDING_FACTOR))
        return true;
    for (size_t side = 0; side < SIDE_COUNT; side++)
        source.selections[side].instance = arena_printf(all->inquiry->arena, "%s", odd.instance->name);

    bool ok = growth_search_run(&one, &source, err);
    if (ok && one.table.unit && !has_findings(all) && all->is_work && odd.factor >= ODD_INSTANCE_FINDING_FACTOR) {
        struct series_view series = growth_total_series(&one);
        struct contrast contrast;
        if (series_contrast(&series, odd.contrast.stretch, &contrast) &&
            yardstick_is_met(one.yardstick, exposed_rate(sign > 0 ? contrast.usual : contrast.found),
                             exposed_rate(sign > 0 ? contrast.found : contrast.usual), 0))
            array_add(all->inquiry->arena, &all->inquiry->findings,
                      growth_finding(&one, FINDING_EVERYTHING, &series, &contrast));
    }
    step_table_release(&one.table);
    return ok;
}

/* Returns the instance that has most against its siblings in the range, if it has much more. Of two, neither is the
 * usual one, unless the other is new. */
static const struct step_instance *find_outlier(struct growth_search *search)
{
    const struct step_instance *best = NULL;
    double most = 0;

    for (size_t i = 0; i < search->table.instances.count; i++) {
        const struct step_instance *instance = &search->table.instances.items[i];
        bool is_new = series_sum(instance->points, search->base).exposure == 0;
        double factor = exposed_rate(series_sum(against_siblings(search, instance).points, search->range));
        if (factor > most && factor >= (is_new ? ODD_INSTANCE_FACTOR : OUTLIER_FACTOR) &&
            step_table_count_instances(&search->table, search->range) > (is_new ? 1 : 2)) {
            best = instance;
            most = factor;
        }
    }
    return best;
}

/* An instance that is new, or has always differed, is searched with its siblings in the same range as its base. */
static bool search_outlier(struct growth_search *all, struct error *err)
{
    const struct step_instance *outlier = find_outlier(all);
    struct inquiry *inquiry = all->inquiry, own = {inquiry->arena, all->table.source};
    struct time_range range = inquiry->plan.sides[SIDE_NOW].range;

    if (!outlier)
        return true;
    own.plan = step_plan_make(range, range);
    own.source.datasets[SIDE_BASE] = own.source.datasets[SIDE_NOW];
    own.source.selections[SIDE_NOW].instance = arena_printf(inquiry->arena, "%s", outlier->name);
    own.source.selections[SIDE_BASE] = own.source.selections[SIDE_NOW];
    own.source.selections[SIDE_BASE].excludes_instance = true;

    /* The plan is another, so the subject's steps do not apply. */
    struct exposed *no_steps = arena_array(&all->table.arena, step_plan_count(&own.plan), sizeof *no_steps);
    struct growth_search one = {&own, &(struct subject){all->subject->name, no_steps, no_steps}};
    bool is_new = series_sum(outlier->points, all->base).exposure == 0;
    bool ok = arena_check(&all->table.arena, err) && growth_search_run(&one, &own.source, err);
    for (size_t i = 0; ok && i < own.findings.count; i++) {
        struct finding finding = own.findings.items[i];
        finding.is_persistent = true;
        finding.weight *= is_new ? 1 : OUTLIER_WEIGHT;
        if (finding_added_share(&finding) >= OUTLIER_SHARE)
            array_add(inquiry->arena, &inquiry->findings, finding);
    }
    step_table_release(&one.table);
    return ok;
}

static bool search_instances(struct growth_search *search, struct error *err)
{
    bool is_cpu = strcmp(growth_event(search), EVENT_CPU) == 0;
    bool ok = search_odd_instance(search, 1, err) &&
              (has_findings(search) || !is_cpu || search_odd_instance(search, -1, err)) &&
              (has_findings(search) || !(is_cpu || search->table.is_gauge) || search_outlier(search, err));

    for (size_t i = search->first_finding; i < search->inquiry->findings.count; i++)
        search->inquiry->findings.items[i].instance_count = step_table_count_instances(&search->table, search->range);
    return ok;
}

static bool has_amounts(const struct growth_search *search)
{
    for (size_t i = search->range.first; i < search->range.end; i++)
        if (search->table.totals[i].amount > 0)
            return true;
    return false;
}

static void note_blind_spots(const struct growth_search *search)
{
    struct inquiry *inquiry = search->inquiry;
    const char *service = search->subject->name;
    struct exposed now = series_sum(search->table.totals, search->range);

    inquiry->compared_count += now.exposure > 0;
    inquiry->with_base_count += now.exposure > 0 && search->base.first < search->base.end;
    if (now.exposure == 0 && (search->is_work || inquiry->source.selections[SIDE_NOW].event))
        inquiry_add_blind_spot(
            inquiry, service,
            arena_printf(inquiry->arena,
                         has_amounts(search)
                             ? "The %s profiles state no duration, so only `diff --by-share` can compare them."
                             : "No %s profile ends in the range. A wider range may have one.",
                         growth_event(search)));
    if (search->table.is_thinned)
        inquiry_add_blind_spot(inquiry, service,
                               "Some of the data is thinned, so its times are known only to the hour.");
    if (now.exposure > 0 && search->base.first == search->base.end &&
        (!inquiry->has_default_base || search->subject->has_base))
        inquiry_add_blind_spot(inquiry, service,
                               arena_printf(inquiry->arena,
                                            "The base has no %s data, so the range was compared only with itself.",
                                            growth_event(search)));
    if (strcmp(growth_event(search), EVENT_CPU) == 0 && now.exposure > 0 &&
        now.amount < FEW_SAMPLES * fmax(growth_total_series(search).sample_size, 1))
        inquiry_add_blind_spot(inquiry, service, "The range has few CPU samples, so only a large change would show.");
}

bool search_event(struct inquiry *inquiry, struct subject *subject, const char *event, struct error *err)
{
    struct step_source source = inquiry_source(inquiry, subject->name, event);
    struct growth_search search = {inquiry, subject};
    bool ok = growth_search_run(&search, &source, err);

    if (ok && search.table.unit) {
        note_blind_spots(&search);
        if (strcmp(event, EVENT_CPU) == 0 && !view_filters(&search.table.view))
            memcpy(subject->cpu, search.table.totals, step_plan_count(&inquiry->plan) * sizeof *subject->cpu);
        ok = has_findings(&search) || search.table.instances.count < 2 || search_instances(&search, err);
    }
    step_table_release(&search.table);
    if (ok || !error_is_about_input(err))
        return ok;
    inquiry_add_blind_spot(inquiry, subject->name,
                           arena_printf(inquiry->arena, "The event %s was left out: %s.", event, err->message));
    return true;
}

bool read_load(const struct inquiry *inquiry, struct subject *subject, struct error *err)
{
    struct step_source source = inquiry_source(inquiry, subject->name, EVENT_CPU);
    struct step_table table;

    source.view = (struct view_options){.groups = {{KEY_EVENT}, 1}}; /* A table of groups needs no stacks. */

    bool ok = step_table_read(&table, &source, &inquiry->plan, err);
    if (ok)
        memcpy(subject->cpu, table.totals, step_plan_count(&inquiry->plan) * sizeof *subject->cpu);
    step_table_release(&table);
    return ok || error_is_about_input(err);
}

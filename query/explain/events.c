/* query/explain/events.c: first searches the mean of all instances. If that shows nothing, it looks for the instance
 * that has grown most against its siblings, and searches that one by itself. */
#include "query/explain/events.h"

#include <math.h>

#include "query/explain/growth.h"

/* An instance is searched by itself if it has grown this much more than its siblings. With no cause to show for it, it
 * needs the second factor to be a finding. */
#define ODD_INSTANCE_FACTOR 1.3
#define ODD_INSTANCE_FINDING_FACTOR 2.5
/* With fewer CPU samples in the range, only a gross change can show. */
#define FEW_SAMPLES 100

/* An instance, and how it compares with what its siblings did at the same times. */
struct odd_instance {
    const struct step_instance *instance;
    struct contrast contrast;
    bool has_base;
};

static bool compare_with_siblings(struct growth_search *search, const struct step_instance *instance,
                                  struct odd_instance *odd)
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
    *odd = (struct odd_instance){instance, .has_base = series_sum(search->shares, search->base).exposure > 0};
    if (odd->has_base)
        return series_find_change(&series, 1, &odd->contrast) && contrast_is_significant(&odd->contrast);

    struct exposed found = series_sum(search->shares, search->range);
    struct exposed siblings = {found.exposure, found.exposure};
    odd->contrast = (struct contrast){search->range, siblings, found, .deviance = statistics_deviance(siblings, found)};
    return search->base.first < search->base.end && found.exposure > 0;
}

static struct odd_instance find_odd_instance(struct growth_search *search)
{
    struct odd_instance best = {0}, odd;

    for (size_t i = 0; search->table.instances.count > 1 && i < search->table.instances.count; i++)
        if (compare_with_siblings(search, &search->table.instances.items[i], &odd) &&
            exposed_rate(odd.contrast.found) >= ODD_INSTANCE_FACTOR * exposed_rate(odd.contrast.usual) &&
            odd.contrast.deviance > best.contrast.deviance)
            best = odd;
    return best;
}

/* What one of many instances does can vanish in their mean. A new instance is compared with the base of the others. */
static bool search_odd_instance(struct growth_search *all, struct error *err)
{
    struct odd_instance odd = find_odd_instance(all);
    struct step_source source = all->table.source;
    struct growth_search one = {all->inquiry, all->subject};

    if (!odd.instance)
        return true;
    source.selections[SIDE_NOW].instance = arena_printf(all->inquiry->arena, "%s", odd.instance->name);
    source.selections[SIDE_BASE].instance = odd.has_base ? odd.instance->name : NULL;

    bool ok = growth_search_run(&one, &source, err);
    if (ok && one.table.unit && all->inquiry->findings.count == all->first_finding && odd.has_base && all->is_work &&
        exposed_rate(odd.contrast.found) >= ODD_INSTANCE_FINDING_FACTOR * exposed_rate(odd.contrast.usual)) {
        struct series_view series = growth_total_series(&one);
        struct contrast contrast;
        if (series_contrast(&series, odd.contrast.stretch, &contrast) &&
            yardstick_is_met(one.yardstick, exposed_rate(contrast.usual), exposed_rate(contrast.found), 0))
            array_add(all->inquiry->arena, &all->inquiry->findings,
                      growth_finding(&one, FINDING_EVERYTHING, &series, &contrast));
    }
    for (size_t i = all->first_finding; i < all->inquiry->findings.count; i++)
        all->inquiry->findings.items[i].instance_count = step_table_count_instances(&all->table, all->range);
    step_table_release(&one.table);
    return ok;
}

static void note_blind_spots(const struct growth_search *search)
{
    struct inquiry *inquiry = search->inquiry;
    const char *service = search->subject->name;
    struct exposed now = series_sum(search->table.totals, search->range);

    if (search->table.is_thinned)
        inquiry_add_blind_spot(inquiry, service,
                               "Some of the data is thinned, so its times are known only to the hour.");
    if (now.exposure > 0 && search->base.first == search->base.end &&
        (!inquiry->has_default_base || search->subject->has_base))
        inquiry_add_blind_spot(inquiry, service,
                               arena_printf(inquiry->arena, "The base has no %s data.", growth_event(search)));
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
        if (strcmp(event, EVENT_CPU) == 0)
            memcpy(subject->cpu, search.table.totals, step_plan_count(&inquiry->plan) * sizeof *subject->cpu);
        ok = inquiry->findings.count > search.first_finding || search_odd_instance(&search, err);
    }
    step_table_release(&search.table);
    if (ok || !error_is_about_input(err))
        return ok;
    inquiry_add_blind_spot(inquiry, subject->name,
                           arena_printf(inquiry->arena, "The event %s was left out: %s.", event, err->message));
    return true;
}

/* query/explain/explanation.c: lists the services, and searches one event of one service at a time. So only one table
 * is in memory at once. */
#include "query/explain/explanation.h"

#include <stdlib.h>

#include "query/explain/details.h"
#include "query/explain/events.h"
#include "query/explain/metrics.h"
#include "query/explain/outages.h"
#include "query/explain/ranking.h"

/* However short the base, this much time before the range is read, to see how far the load usually goes. */
#define HISTORY_MS (10 * MINUTE_MS)
/* The newest data is always missing for about an interval, which needs no mention. */
#define LATE_DATA_MS (30 * SECOND_MS)

static bool has_event(const struct surveyed_service *service, bool (*is_wanted)(const struct event_type *type))
{
    for (size_t i = 0; i < service->events.count; i++) {
        const struct event_type *type = event_type_find(service->events.items[i]);
        if (type && is_wanted(type))
            return true;
    }
    return false;
}

static bool is_about_memory(const struct event_type *type)
{
    return strcmp(type->unit, UNIT_BYTES) == 0;
}

static bool is_about_cpu(const struct event_type *type)
{
    return type->is_sampled_time;
}

static void note_missing_data(struct inquiry *inquiry, const struct surveyed_service *service,
                              const struct subject *subject)
{
    if (inquiry->has_default_base && !subject->has_base)
        inquiry_add_blind_spot(inquiry, service->name,
                               "The base has no data, so the range was compared only with itself.");
    if (inquiry->source.selections[SIDE_NOW].event)
        return;
    if (!has_event(service, is_about_cpu))
        inquiry_add_blind_spot(inquiry, service->name, "There are no CPU samples.");
    if (!has_event(service, is_about_memory))
        inquiry_add_blind_spot(inquiry, service->name, "There are no profiles of memory.");
    if (!has_event(service, event_type_measures_waits))
        inquiry_add_blind_spot(inquiry, service->name,
                               "There are no profiles of waits, so locks and slow peers may not show.");
}

static bool filters_stacks(const struct view_options *options)
{
    return view_filters(&(struct view){.options = options});
}

static bool search_service(struct explanation *explanation, const struct survey *survey,
                           const struct surveyed_service *service, struct error *err)
{
    struct inquiry *inquiry = &explanation->inquiry;

    if (!time_range_length_ms(time_range_overlap(service->extent, inquiry->source.selections[SIDE_NOW].range)))
        return true;

    const char *wanted = inquiry->source.selections[SIDE_NOW].event;
    size_t step_count = step_plan_count(&inquiry->plan);
    struct subject subject = {service->name, arena_array(inquiry->arena, step_count, sizeof *subject.observed),
                              arena_array(inquiry->arena, step_count, sizeof *subject.cpu)};

    if (!arena_check(inquiry->arena, err))
        return false;
    for (size_t step = inquiry->has_default_base ? 0 : inquiry->plan.sides[SIDE_NOW].first; step < step_count; step++) {
        struct time_range range = step_plan_range(&inquiry->plan, (struct stretch){step, step + 1});
        for (size_t i = 0; i < service->instances.count; i++)
            subject.observed[step].exposure +=
                (double)coverage_within_ms(&survey->instances.items[service->instances.items[i]].observed, range) /
                SECOND_MS;
    }
    explanation->service_count++;
    subject.has_base = series_sum(subject.observed, step_plan_side(&inquiry->plan, SIDE_BASE)).exposure > 0;
    note_missing_data(inquiry, service, &subject);
    if (((wanted && !event_list_has(wanted, EVENT_CPU)) || filters_stacks(&inquiry->source.view)) &&
        !read_load(inquiry, &subject, err))
        return false;
    for (size_t i = 0; i < service->events.count; i++)
        if ((!wanted || event_list_has(wanted, service->events.items[i])) &&
            !search_event(inquiry, &subject, service->events.items[i], err))
            return false;
    return search_metrics(inquiry, &subject, err);
}

static int compare_services(const void *left, const void *right)
{
    return strcmp(((const struct surveyed_service *)left)->name, ((const struct surveyed_service *)right)->name);
}

static bool search_services(struct explanation *explanation, const struct survey *survey, struct error *err)
{
    size_t count = survey->services.count;
    struct surveyed_service *services = arena_array(explanation->inquiry.arena, count, sizeof *services);

    if (!services)
        return arena_error(explanation->inquiry.arena, err);
    for (size_t i = 0; i < count; i++)
        services[i] = survey->services.items[i];
    qsort(services, count, sizeof *services, compare_services);
    for (size_t i = 0; i < count; i++)
        if (!search_service(explanation, survey, &services[i], err))
            return false;
    return true;
}

/* Each service is compared with itself, unless the base is another service, or is in files of its own. */
static bool names_base_service(const struct step_source *source)
{
    const char *base = selection_service(&source->selections[SIDE_BASE]);
    const char *now = selection_service(&source->selections[SIDE_NOW]);

    return source->datasets[SIDE_BASE] != source->datasets[SIDE_NOW] || (base && (!now || strcmp(base, now) != 0));
}

static void note_overlap(struct inquiry *inquiry)
{
    const struct selection *selections = inquiry->source.selections;

    if (!inquiry->keeps_base_service && !selections[SIDE_BASE].selector &&
        time_range_length_ms(time_range_overlap(selections[SIDE_BASE].range, selections[SIDE_NOW].range)))
        inquiry_add_blind_spot(inquiry, NULL, "The base overlaps the range, which can hide a change.");
}

bool explanation_make(struct explanation *explanation, const struct step_source *source, bool has_default_base,
                      size_t limit, struct arena *arena, struct error *err)
{
    struct inquiry *inquiry = &explanation->inquiry;
    const struct selection *now = &source->selections[SIDE_NOW];
    struct selection surveyed = *now;
    struct time_range base = source->selections[SIDE_BASE].range;
    struct survey survey;

    *explanation = (struct explanation){
        {arena, *source, .has_default_base = has_default_base, .keeps_base_service = names_base_service(source)}};
    surveyed.range = (struct time_range){now->range.from_ms - HISTORY_MS, now->range.to_ms + OUTAGE_MARGIN_MS};
    if (has_default_base)
        surveyed.range.from_ms = base.from_ms = MIN(base.from_ms, surveyed.range.from_ms);
    if (!survey_read(&survey, source->datasets[SIDE_NOW], &surveyed, arena, err))
        return false;

    /* The steps are cut from the time that has data, which may be a small part of what was asked for. */
    struct time_range data = survey.extent;
    inquiry->plan =
        step_plan_make(has_default_base ? time_range_overlap(base, data) : base, time_range_overlap(now->range, data));
    note_overlap(inquiry);
    if (!search_services(explanation, &survey, err) || !search_outages(inquiry, &survey, err))
        return false;
    if (explanation->service_count && survey.extent.to_ms < now->range.to_ms - LATE_DATA_MS)
        inquiry_add_blind_spot(inquiry, NULL,
                               arena_printf(arena, "There is no data after %s.", time_label(survey.extent.to_ms).text));
    explanation->omitted_count = findings_rank(inquiry, limit);
    for (size_t i = 0; i < inquiry->findings.count; i++)
        if (!finding_add_details(inquiry, &inquiry->findings.items[i], err) && !error_is_about_input(err))
            return false;
    return arena_check(arena, err);
}

/* query/explain/explanation.c: lists the services, and searches one event of one service at a time. So the memory that
 * it needs does not grow with their number. */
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

static bool is_about_waiting(const struct event_type *type)
{
    return type->shows_waiting && type->kind == KIND_DELTA;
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
    if (!has_event(service, is_about_waiting))
        inquiry_add_blind_spot(inquiry, service->name,
                               "There are no profiles of waits, so locks and slow peers may not show.");
}

static bool search_service(struct explanation *explanation, const struct survey *survey,
                           const struct surveyed_service *service, struct error *err)
{
    struct inquiry *inquiry = &explanation->inquiry;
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
    if (series_sum(subject.observed, step_plan_side(&inquiry->plan, SIDE_NOW)).exposure == 0)
        return true;
    explanation->service_count++;
    subject.has_base = series_sum(subject.observed, step_plan_side(&inquiry->plan, SIDE_BASE)).exposure > 0;
    note_missing_data(inquiry, service, &subject);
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

bool explanation_make(struct explanation *explanation, const struct step_source *source, bool has_default_base,
                      size_t limit, struct arena *arena, struct error *err)
{
    struct inquiry *inquiry = &explanation->inquiry;
    const struct selection *now = &source->selections[SIDE_NOW], *base = &source->selections[SIDE_BASE];
    struct selection surveyed = *now;
    struct time_range history = base->range;
    struct survey survey;

    surveyed.range = (struct time_range){now->range.from_ms - HISTORY_MS, now->range.to_ms + OUTAGE_MARGIN_MS};
    if (has_default_base)
        surveyed.range.from_ms = history.from_ms = MIN(history.from_ms, surveyed.range.from_ms);
    *explanation = (struct explanation){{
        .arena = arena,
        .source = *source,
        .plan = step_plan_make(history, now->range),
        .has_default_base = has_default_base,
        .keeps_base_service =
            base->service != now->service || source->datasets[SIDE_BASE] != source->datasets[SIDE_NOW],
    }};
    if (!survey_read(&survey, source->datasets[SIDE_NOW], &surveyed, arena, err) ||
        !search_services(explanation, &survey, err) || !search_outages(inquiry, &survey, err))
        return false;
    if (explanation->service_count && survey.extent.to_ms < now->range.to_ms - LATE_DATA_MS)
        inquiry_add_blind_spot(inquiry, NULL,
                               arena_printf(arena, "There is no data after %s.", time_label(survey.extent.to_ms).text));
    explanation->omitted_count = findings_rank(inquiry, limit);
    for (size_t i = 0; i < inquiry->findings.count; i++)
        if (!finding_add_details(inquiry, &inquiry->findings.items[i], err))
            return false;
    return arena_check(arena, err);
}

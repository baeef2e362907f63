/* query/explain/survey.c: one pass over all services, so that each of them needs no pass of its own to be listed. */
#include "query/explain/survey.h"

#include <stdlib.h>

#include "core/metrics.h"
#include "query/observation.h"

/* Returns NO_ID if the arena fails. */
static uint32_t find_instance(struct survey *survey, const struct profile *part, const struct series *series)
{
    uint64_t service_key = string_table_add(&survey->names, profile_string(part, series->service));
    uint64_t key = observation_key(part, series);
    size_t known = survey->instances.count;
    uint32_t service = table_intern(survey->arena, &survey->services, &service_key);
    uint32_t id = service == NO_ID ? NO_ID : table_intern(survey->arena, &survey->instances, &key);

    if (id == known) {
        if (!survey->services.items[service].name)
            survey->services.items[service].extent = TIME_RANGE_NONE;
        survey->services.items[service].name = string_table_get(&survey->names, (uint32_t)service_key);
        survey->instances.items[id].name = string_table_keep(&survey->names, profile_string(part, series->instance));
        survey->instances.items[id].service = service;
        array_add(survey->arena, &survey->services.items[service].instances, id);
    }
    return id;
}

static void add_event(struct survey *survey, struct surveyed_service *service, const char *event)
{
    if (!string_list_has((struct string_list){service->events.items, service->events.count}, event))
        array_add(survey->arena, &service->events, string_table_keep(&survey->names, event));
}

struct known_series {
    uint32_t instance_plus_one;
    bool has_event;
};

static bool survey_part(struct consumer *consumer, const struct profile *part, struct error *err)
{
    struct survey *survey = (struct survey *)consumer;
    struct arena scratch = {0};
    const bool *is_included = profile_filter_windows(part, &survey->scope.filter, &scratch);
    struct known_series *all_known = arena_array(&scratch, part->series.count, sizeof *all_known);

    for (size_t i = 0; is_included && all_known && i < part->windows.count; i++) {
        const struct window *window = &part->windows.items[i];
        const struct series *series = &part->series.items[window->series];
        struct known_series *known = &all_known[window->series];
        if (!is_included[i] || window->end_ms <= survey->scope.reach.from_ms ||
            window->observed_start_ms > survey->scope.reach.to_ms)
            continue;
        if (!known->instance_plus_one && !(known->instance_plus_one = find_instance(survey, part, series) + 1))
            break;
        struct surveyed_instance *instance = &survey->instances.items[known->instance_plus_one - 1];
        struct time_range observed = {window->observed_start_ms, window->observed_end_ms};
        if (series_is_settings(part, series))
            coverage_add(&instance->recorded, survey->arena, window_span(window));
        if (series->kind == KIND_METRIC && !series_is_settings(part, series))
            continue;
        coverage_add(&instance->observed, survey->arena, observed);
        /* A window with no length is in a range if its end is. */
        observed = time_range_join(observed, (struct time_range){window->end_ms - 1, window->end_ms});
        survey->extent = time_range_join(survey->extent, observed);
        survey->services.items[instance->service].extent =
            time_range_join(survey->services.items[instance->service].extent, observed);
        if (series->kind != KIND_METRIC && !window->idle && !known->has_event)
            add_event(survey, &survey->services.items[instance->service], profile_string(part, series->event));
        known->has_event |= !window->idle;
    }
    bool ok = arena_check(&scratch, err) && arena_check(survey->arena, err);
    arena_release(&scratch);
    return ok;
}

static int compare_events(const void *left, const void *right)
{
    const char *a = *(const char *const *)left, *b = *(const char *const *)right;
    int order = COMPARE(strcmp(b, EVENT_CPU) == 0, strcmp(a, EVENT_CPU) == 0);

    return order ? order : strcmp(a, b);
}

bool survey_read(struct survey *survey, struct dataset *dataset, const struct selection *selection, struct arena *arena,
                 struct error *err)
{
    *survey =
        (struct survey){{survey_part, READ_TOTALS}, arena, scope_of_everything(selection), .extent = TIME_RANGE_NONE};
    survey->scope.filter.event = NULL;
    if (!string_table_init(&survey->names, arena))
        return arena_error(arena, err);
    if (!dataset_read(dataset, &survey->scope, &survey->consumer, err))
        return false;
    for (size_t i = 0; i < survey->instances.count; i++) {
        coverage_merge(&survey->instances.items[i].observed);
        coverage_merge(&survey->instances.items[i].recorded);
    }
    for (struct surveyed_service *service = survey->services.items;
         service && service < survey->services.items + survey->services.count; service++)
        if (service->events.count)
            qsort(service->events.items, service->events.count, sizeof *service->events.items, compare_events);
    return true;
}

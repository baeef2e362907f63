/* query/explain/finding.c: the small steps that the searches of events, metrics and outages have in common. */
#include "query/explain/finding.h"

#include <math.h>

/* CPU time stands for the load up to this factor. Beyond it, it is more likely an incident of its own. */
#define MOST_LOAD_FACTOR 3
/* A level that has risen stays there without doing further harm. It counts for this time, or a third of the range. */
#define LEVEL_MS (5 * MINUTE_MS)

void inquiry_add_blind_spot(struct inquiry *inquiry, const char *service, const char *text)
{
    size_t index = 0;

    while (index < inquiry->blind_spots.count && strcmp(inquiry->blind_spots.items[index].text, text) != 0)
        index++;
    if (index == inquiry->blind_spots.count)
        array_add(inquiry->arena, &inquiry->blind_spots, (struct blind_spot){text});
    if (index == inquiry->blind_spots.count || !service || !*service)
        return;

    struct blind_spot *spot = &inquiry->blind_spots.items[index];
    if (!string_list_has((struct string_list){spot->services.items, spot->services.count}, service))
        array_add(inquiry->arena, &spot->services, service);
}

struct step_source inquiry_source(const struct inquiry *inquiry, const char *service, const char *event)
{
    struct step_source source = inquiry->source;

    source.view.skips_idle |= event && event_type_measures_waits(event_type_find(event));
    for (size_t side = 0; side < SIDE_COUNT; side++) {
        if (side == SIDE_NOW || !inquiry->keeps_base_service)
            source.selections[side].service = service;
        source.selections[side].event = event;
        source.selections[side].prefers_time = true;
    }
    return source;
}

struct series_view inquiry_series(const struct inquiry *inquiry, const struct exposed *points)
{
    return (struct series_view){
        points, series_choose_base(points, &inquiry->plan, inquiry->source.selections[SIDE_BASE].range.from_ms),
        step_plan_side(&inquiry->plan, SIDE_NOW), inquiry->has_default_base};
}

struct finding inquiry_finding(const struct inquiry *inquiry, const struct series_view *series,
                               const struct contrast *contrast)
{
    struct stretch stretch = contrast->stretch;

    return (struct finding){
        .time = step_plan_range(&inquiry->plan, stretch),
        .has_onset = series_sum(series->points, (struct stretch){series->range.first, stretch.first}).exposure > 0,
        .has_ended = series_sum(series->points, (struct stretch){stretch.end, series->range.end}).exposure > 0,
        .began_earlier = contrast->base.end < series->base.end,
        .has_base = series_has_base(series),
        .usual = exposed_rate(contrast->usual),
        .found = exposed_rate(contrast->found),
        .last = series_last_rate(series->points, stretch),
    };
}

double subject_load(const struct subject *subject, const struct inquiry *inquiry, struct stretch stretch)
{
    struct series_view cpu = inquiry_series(inquiry, subject->cpu);
    struct contrast contrast;

    if (!series_contrast(&cpu, stretch, &contrast) || contrast.usual.amount <= 0)
        return 1;
    return fmin(fmax(exposed_rate(contrast.found) / exposed_rate(contrast.usual), 1), MOST_LOAD_FACTOR);
}

bool finding_is_of(const struct finding *finding, const char *events)
{
    return finding->event && event_list_has(events, finding->event);
}

double finding_added_share(const struct finding *finding)
{
    return finding->kind == FINDING_FUNCTION ? finding->share * (1 - finding->usual / finding->found) : 0;
}

double finding_seconds(const struct finding *finding, const struct inquiry *inquiry)
{
    int64_t length_ms = time_range_length_ms(finding->time);

    if (finding->is_level)
        length_ms = MIN(length_ms, MAX(LEVEL_MS, time_range_length_ms(inquiry->plan.sides[SIDE_NOW].range) / 3));
    return (double)length_ms / SECOND_MS;
}

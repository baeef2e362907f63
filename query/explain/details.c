/* query/explain/details.c: a wide range has long steps. So the steps on either side of a finding's start are read again
 * in shorter ones, until those are as short as they can be. The same is done for its end. */
#include "query/explain/details.h"

#include <math.h>

#include "core/attributes.h"
#include "core/metrics.h"
#include "query/explain/metrics.h"

/* The details come from at most this much of a finding's time and of its base, because they need every sample. */
#define DETAIL_MS HOUR_MS
/* An instance or an attribute's value is named if it has this share of the growth. */
#define INSTANCE_SHARE 0.75
#define VALUE_SHARE 0.4
/* A level has begun to grow where it has this fraction of its rise. For a rate, the fraction is a half. */
#define LEVEL_ONSET 0.05

/* A plan can have a step more than it was asked for at either end. */
#define MAX_STEPS (SERIES_STEPS + 2)

static struct step_source source_of(const struct inquiry *inquiry, const struct finding *finding)
{
    struct step_source source = inquiry_source(inquiry, finding->service, finding->event);

    if (finding->kind == FINDING_FUNCTION)
        source.view.function = finding->function ? finding->function : FRAME_NO_STACK;
    source.selections[SIDE_NOW].instance = finding->instance;
    return source;
}

/* Reads what a finding is about into the steps of a plan that has no base. */
static bool read_points(const struct inquiry *inquiry, const struct finding *finding, const struct step_plan *plan,
                        struct exposed *points, struct error *err)
{
    struct step_source source = source_of(inquiry, finding);
    struct step_table table;

    if (finding->kind == FINDING_METRIC)
        return metric_points_read(inquiry, finding, plan, points, err);

    bool ok = step_table_read(&table, &source, plan, err);
    if (ok && finding->is_self && source.view.function)
        step_table_points(&table, call_tree_named_frame(&table.view.tree, source.view.function), MEASURE_SELF, false,
                          points);
    else if (ok)
        memcpy(points, table.totals, step_plan_count(plan) * sizeof *points);
    step_table_release(&table);
    return ok;
}

static bool sharpen_edge(const struct inquiry *inquiry, struct finding *finding, bool is_start, struct error *err)
{
    int64_t *edge_ms = is_start ? &finding->time.from_ms : &finding->time.to_ms;
    double part = finding->is_level && is_start ? LEVEL_ONSET : 0.5;
    double between = finding->usual + part * (finding->found - finding->usual);
    struct exposed points[MAX_STEPS];

    for (int64_t step_ms = inquiry->plan.sides[SIDE_NOW].step_ms; step_ms > WINDOW_GROUP_MS;) {
        struct time_range around = time_range_widened((struct time_range){*edge_ms, *edge_ms}, step_ms);
        struct step_plan plan =
            step_plan_make((struct time_range){0}, time_range_overlap(around, inquiry->plan.sides[SIDE_NOW].range));
        if (!read_points(inquiry, finding, &plan, points, err))
            return false;
        struct stretch stretch = series_best_stretch(points, step_plan_side(&plan, SIDE_NOW), between,
                                                     finding->found > finding->usual ? 1 : -1);
        if (stretch.first == stretch.end)
            break;
        struct time_range time = step_plan_range(&plan, stretch);
        if (is_start ? time.from_ms >= finding->time.to_ms : time.to_ms <= finding->time.from_ms)
            break;
        *edge_ms = is_start ? time.from_ms : time.to_ms;
        step_ms = plan.sides[SIDE_NOW].step_ms;
    }
    return true;
}

/* The rest of the event keeps its size, so the finding's share changes too. */
static void correct_size(struct finding *finding, double found)
{
    if (finding->share > 0)
        finding->share = found / (found + finding->found / finding->share - finding->found);
    finding->found = found;
}

/* A short incident is diluted in a long step, so its size is measured again within its own times. */
static bool sharpen_times(const struct inquiry *inquiry, struct finding *finding, struct error *err)
{
    struct time_range range = inquiry->plan.sides[SIDE_NOW].range, before = finding->time;
    int64_t step_ms = inquiry->plan.sides[SIDE_NOW].step_ms;
    bool is_short = time_range_length_ms(before) <= 2 * step_ms;
    struct exposed points[MAX_STEPS];

    if (((finding->has_onset || is_short) && !sharpen_edge(inquiry, finding, true, err)) ||
        ((finding->has_ended || is_short) && !sharpen_edge(inquiry, finding, false, err)))
        return false;
    finding->has_onset |= finding->time.from_ms > range.from_ms + MINUTE_MS;
    finding->has_ended |= finding->time.to_ms < range.to_ms - MINUTE_MS && finding->time.to_ms < before.to_ms;
    if (time_range_length_ms(finding->time) == time_range_length_ms(before) ||
        time_range_length_ms(finding->time) > MAX(DETAIL_MS, 4 * step_ms))
        return true;

    struct step_plan plan = step_plan_make((struct time_range){0}, finding->time);
    if (!read_points(inquiry, finding, &plan, points, err))
        return false;

    struct exposed found = series_sum(points, step_plan_side(&plan, SIDE_NOW));
    if (found.exposure > 0 && (exposed_rate(found) > finding->usual) == (finding->found > finding->usual))
        correct_size(finding, exposed_rate(found));
    return true;
}

static double rise_of(const struct step_plan *plan, const struct exposed *points)
{
    return exposed_rate(series_sum(points, step_plan_side(plan, SIDE_NOW))) -
           exposed_rate(series_sum(points, step_plan_side(plan, SIDE_BASE)));
}

/* Names the instance if one has most of the growth, and then gives the figures of that one. */
static void find_instance(const struct inquiry *inquiry, const struct step_table *table, struct finding *finding)
{
    const struct step_instance *most = NULL;
    double sum = 0, most_rise = 0;
    size_t observed = 0;

    for (size_t i = 0; i < table->instances.count; i++) {
        const struct step_instance *instance = &table->instances.items[i];
        struct exposed now = series_sum(instance->points, step_plan_side(&table->plan, SIDE_NOW));
        double rise = now.exposure > 0 ? fmax(exposed_rate(now) - finding->usual, 0) : 0;
        sum += rise;
        observed += now.exposure > 0;
        if (rise > most_rise) {
            most = instance;
            most_rise = rise;
        }
    }
    if (!most || observed < 2 || most_rise < INSTANCE_SHARE * sum)
        return;
    finding->instance = arena_printf(inquiry->arena, "%s", most->name);
    correct_size(finding, finding->usual + most_rise);
    finding->last = series_last_rate(most->points, step_plan_side(&table->plan, SIDE_NOW));
}

/* Returns the value of one key that has most of the growth, or NULL. With `as_pool`, threads count as their pools. */
static const char *find_value(const struct inquiry *inquiry, struct step_table *table, size_t key, bool as_pool)
{
    struct string_table *strings = &table->view.tree.strings;
    struct exposed *points = arena_array(&table->arena, step_plan_count(&table->plan), sizeof *points);
    ARRAY(double) rises = {0}; /* It is indexed by the string ids of the values. */
    uint32_t most = 0;

    for (uint32_t group = 1; points && group <= table->view.grouping.groups.count; group++) {
        const char *value = group_value(&table->view.grouping, group, key);
        uint32_t id = string_table_add(strings, as_pool ? thread_pool_of(value, &table->arena) : value);
        if (!id || (id >= rises.count && !array_extend(&table->arena, &rises, id + 1)))
            continue;
        step_table_points(table, group, MEASURE_CUMULATIVE, false, points);
        rises.items[id] += rise_of(&table->plan, points);
    }
    for (uint32_t id = 1; id < rises.count; id++)
        most = rises.items[id] > rises.items[most] ? id : most;
    if (!most || rises.items[most] < VALUE_SHARE * rise_of(&table->plan, table->totals))
        return NULL;
    return arena_printf(inquiry->arena, "%s", string_table_get(strings, most));
}

static bool break_down(const struct inquiry *inquiry, struct finding *finding, struct error *err)
{
    const struct event_type *type = event_type_find(finding->event);
    struct step_source source = source_of(inquiry, finding);
    struct grouping_options *groups = &source.view.groups;
    struct time_range now = finding->time, base = inquiry->plan.sides[SIDE_BASE].range;
    struct step_table table;

    for (; type && groups->key_count < EVENT_MAX_ATTRIBUTES && type->attributes[groups->key_count]; groups->key_count++)
        groups->keys[groups->key_count] = type->attributes[groups->key_count];
    if (!groups->key_count && (finding->instance || finding->instance_count < 2))
        return true;
    if (finding->is_persistent) {
        base = (struct time_range){0};
    } else if (!finding->has_base) {
        source.datasets[SIDE_BASE] = source.datasets[SIDE_NOW];
        source.selections[SIDE_BASE] = source.selections[SIDE_NOW];
        base = (struct time_range){inquiry->plan.sides[SIDE_NOW].range.from_ms, now.from_ms};
    } else if (!finding->is_level) { /* The latest snapshot of a level may be older than the base that was asked for. */
        base = inquiry->source.selections[SIDE_BASE].range;
    }
    base.from_ms = MAX(base.from_ms, base.to_ms - DETAIL_MS);
    now.from_ms = MAX(now.from_ms, now.to_ms - DETAIL_MS);

    struct step_plan plan = step_plan_make(base, now);
    bool ok = step_table_read(&table, &source, &plan, err);
    if (ok && !finding->instance && finding->instance_count > 1 && !finding->is_self)
        find_instance(inquiry, &table, finding);
    for (size_t key = 0; ok && finding->kind == FINDING_FUNCTION && key < groups->key_count; key++) {
        finding->attributes[key] = find_value(inquiry, &table, key, false);
        if (!finding->attributes[key] && strcmp(groups->keys[key], ATTRIBUTE_OWNER) == 0)
            finding->attributes[key] = find_value(inquiry, &table, key, true);
    }
    ok = ok && arena_check(&table.arena, err);
    step_table_release(&table);
    return ok;
}

/* A JVM counts its classes seldom, so the base may have no count to compare with. The largest class is then a hint. */
static bool find_largest_class(const struct inquiry *inquiry, struct finding *finding, struct error *err)
{
    struct step_source source = inquiry_source(inquiry, finding->service, EVENT_HEAP);
    struct step_plan plan = step_plan_make((struct time_range){0}, finding->time);
    struct step_table table;

    source.selections[SIDE_NOW].instance = finding->instance;
    source.view.groups = (struct grouping_options){{ATTRIBUTE_CLASS}, 1};

    bool ok = step_table_read(&table, &source, &plan, err);
    finding->largest_class = ok ? find_value(inquiry, &table, 0, false) : NULL;
    step_table_release(&table);
    return ok || error_is_about_input(err);
}

bool finding_add_details(const struct inquiry *inquiry, struct finding *finding, struct error *err)
{
    if (!finding->event)
        return true;
    if (!sharpen_times(inquiry, finding, err))
        return false;
    if (finding->kind == FINDING_METRIC)
        return strcmp(finding->event, METRIC_HEAP_AFTER_GC) != 0 || find_largest_class(inquiry, finding, err);
    return finding->found < finding->usual || break_down(inquiry, finding, err);
}

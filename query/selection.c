/* query/selection.c: resolves a selection in three steps.
 *
 * It marks the candidates, which are the catalog's windows that match the selection. The best of their series then
 * gives the event and the kind. Last, a survey of the candidates with that event finds a unit that suits them all, the
 * services and the extent of the data. */
#include "query/selection.h"

#include "core/text.h"

#define UNIT_COUNT "count"

static bool origin_is_selected(const struct selection *selection, const struct profile *profile,
                               const struct series *series)
{
    struct origin origin = profile_origin_of(profile, series);

    return (!selection->service || strcmp(origin.service, selection->service) == 0) &&
           selector_matches(selection->selector, &origin);
}

static bool includes(const struct series_filter *filter, const struct profile *profile, const struct series *series)
{
    const struct scope *scope = (const struct scope *)filter;

    return strcmp(profile_string(profile, series->event), filter->event) == 0 && series->kind == scope->kind &&
           origin_is_selected(scope->selection, profile, series);
}

/* Marks the windows that are in the range, and whose series pass `test`. Returns NULL if the arena fails. */
static bool *mark_windows(const struct scope *scope, const struct profile *profile, struct arena *arena,
                          bool (*test)(const struct series_filter *, const struct profile *, const struct series *))
{
    bool *series = arena_array(arena, profile->series.count, sizeof *series);
    bool *windows = arena_array(arena, profile->windows.count, sizeof *windows);

    if (!series || !windows)
        return NULL;
    for (size_t i = 0; i < profile->series.count; i++)
        series[i] = test(&scope->filter, profile, &profile->series.items[i]);
    for (size_t i = 0; i < profile->windows.count; i++)
        windows[i] = series[profile->windows.items[i].series] && scope_has_time(scope, &profile->windows.items[i]);
    return windows;
}

bool *scope_windows(const struct scope *scope, const struct profile *profile, struct arena *arena)
{
    return mark_windows(scope, profile, arena, includes);
}

static bool is_candidate(const struct series_filter *filter, const struct profile *profile, const struct series *series)
{
    const struct selection *selection = ((const struct scope *)filter)->selection;

    return (!selection->event || strcmp(profile_string(profile, series->event), selection->event) == 0) &&
           origin_is_selected(selection, profile, series);
}

struct scope scope_of_everything(const struct selection *selection)
{
    return (struct scope){{selection->event, selection->service, is_candidate}, selection};
}

/* Lower is better. The file's own choice comes first, then what people most often mean. */
static size_t rank_event(const struct profile *catalog, uint32_t event)
{
    const struct event_type *type = event_type_find(profile_string(catalog, event));

    if (event == catalog->default_event)
        return 0;
    return type && type->default_rank ? (size_t)type->default_rank : SIZE_MAX;
}

/* Within one event, a delta is preferred to a gauge, and a gauge to a lifetime counter. */
static bool is_better(const struct profile *catalog, const struct series *a, const struct series *b)
{
    size_t rank_a = rank_event(catalog, a->event), rank_b = rank_event(catalog, b->event);

    if (a->event == b->event)
        return a->kind < b->kind;
    return rank_a != rank_b ? rank_a < rank_b
                            : strcmp(profile_string(catalog, a->event), profile_string(catalog, b->event)) < 0;
}

static const struct series *choose_series(const struct profile *catalog, const bool *candidates)
{
    const struct series *best = NULL;

    for (size_t i = 0; i < catalog->windows.count; i++)
        if (candidates[i] && !catalog->windows.items[i].idle &&
            (!best || is_better(catalog, profile_window_series(catalog, i), best)))
            best = profile_window_series(catalog, i);
    return best;
}

static bool is_sample_count(const char *unit)
{
    return strcmp(unit, UNIT_SAMPLES) == 0;
}

/* Changes the scope's unit to one that `unit` also converts to without loss. Samples beside time become time. */
static bool add_unit(struct scope *scope, const char *unit, struct error *err)
{
    if (scope->selection->wants_time && is_sample_count(unit))
        unit = UNIT_NS;
    if (!scope->unit || (is_sample_count(scope->unit) && strcmp(unit, UNIT_NS) == 0))
        scope->unit = unit;
    if (is_sample_count(unit) && strcmp(scope->unit, UNIT_NS) == 0)
        return true;
    return unit_finest(scope->unit, unit, &scope->unit, err) || error_wrap(err, "%s", scope->filter.event);
}

static bool check_window(const struct scope *scope, const struct profile *catalog, size_t window, struct error *err)
{
    const struct series *series = profile_window_series(catalog, window);
    const char *service = profile_string(catalog, series->service);

    if (scope->selection->use_counts && !series->has_counts)
        return error_set(err, ERROR_INPUT, "%s: the profiles of %s have values but no counts", scope->filter.event,
                         *service ? service : "a file");
    if (!scope_factor(scope, catalog, window))
        return error_set(err, ERROR_INPUT,
                         "%s: the samples of %s have no sampling period, so they cannot be given as time; "
                         "select them apart from others, with no --unit",
                         scope->filter.event, *service ? service : "a file");
    return true;
}

/* Completes a scope whose event and kind are chosen, and checks that every window can be converted to its unit. */
static bool survey(struct scope *scope, const struct profile *catalog, const bool *candidates, struct arena *arena,
                   struct error *err)
{
    bool *is_service_listed = arena_array(arena, catalog->tree.strings.strings.count, sizeof *is_service_listed);
    id_array chosen = {0};
    bool has_periods = true;

    for (uint32_t i = 0; is_service_listed && i < catalog->windows.count; i++) {
        const struct window *window = &catalog->windows.items[i];
        const struct series *series = &catalog->series.items[window->series];
        if (!candidates[i] || window->idle || strcmp(profile_string(catalog, series->event), scope->filter.event) != 0)
            continue;
        if (series->kind != scope->kind) {
            snprintf(scope->note, sizeof scope->note,
                     "left out the %s rows of %s, which cannot be added to its %s rows", kind_names[series->kind],
                     scope->filter.event, kind_names[scope->kind]);
            continue;
        }
        if (!add_unit(scope, scope->selection->use_counts ? UNIT_COUNT : profile_string(catalog, series->unit), err))
            return false;
        if (scope->kind == KIND_CUMULATIVE && chosen.count && window->end_ms != scope->extent.to_ms)
            snprintf(scope->note, sizeof scope->note,
                     "these are lifetime counters, added up; for snapshots of one process use `import --snapshots`");
        array_add(arena, &chosen, i);
        scope->has_counts &= series->has_counts;
        has_periods &= window->period_ns > 0;
        scope->extent =
            (struct time_range){MIN(scope->extent.from_ms, window->start_ms), MAX(scope->extent.to_ms, window->end_ms)};
        if (series->service && !is_service_listed[series->service]) {
            is_service_listed[series->service] = true;
            scope->service_count++;
            text_join(scope->services, sizeof scope->services, ", ", profile_string(catalog, series->service));
        }
    }
    scope->is_also_time = has_periods && chosen.count && is_sample_count(scope->unit) && scope->kind == KIND_DELTA;
    if (scope->is_also_time && scope->selection->prefers_time) {
        scope->unit = UNIT_NS;
        scope->is_also_time = false;
    }
    for (size_t i = 0; i < chosen.count; i++)
        if (!check_window(scope, catalog, chosen.items[i], err))
            return false;
    return arena_check(arena, err);
}

bool scope_resolve(struct scope *scope, const struct selection *selection, const struct profile *catalog,
                   bool *is_empty, struct error *err)
{
    struct arena arena = {0};

    *scope = (struct scope){.filter = {.service = selection->service, .includes = includes},
                            .selection = selection,
                            .has_counts = true,
                            .extent = {TIME_MAX_MS, TIME_MIN_MS}};
    const bool *candidates = mark_windows(scope, catalog, &arena, is_candidate);
    const struct series *best = candidates ? choose_series(catalog, candidates) : NULL;
    bool ok = arena_check(&arena, err) && selector_check(selection->selector, err);

    *is_empty = !best;
    if (ok && best) {
        scope->filter.event = profile_string(catalog, best->event);
        scope->kind = best->kind;
        ok = survey(scope, catalog, candidates, &arena, err);
    } else {
        scope->filter.event = selection->event ? selection->event : EVENT_CPU;
        scope->unit = UNIT_SAMPLES;
    }
    arena_release(&arena);
    return ok;
}

int64_t scope_factor(const struct scope *scope, const struct profile *profile, size_t window)
{
    const char *unit = profile_string(profile, profile_window_series(profile, window)->unit);
    int64_t factor = 1;

    if (is_sample_count(unit) && strcmp(scope->unit, UNIT_NS) == 0)
        return profile->windows.items[window].period_ns;
    return scope->selection->use_counts || unit_convert(1, unit, scope->unit, &factor) ? factor : 0;
}

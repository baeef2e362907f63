/* query/selection.c: the steps that turn a selection into a scope. Each looks at the candidates, which are the windows
 * of a catalog that have events and whose series the selection includes. */
#include "query/selection.h"

#include <stdarg.h>

#include "core/text.h"
#include "query/observation.h"

#define UNIT_COUNT "count"

bool selection_has_origin(const struct selection *selection, const struct profile *profile, const struct series *series)
{
    struct origin origin = profile_origin_of(profile, series);

    return (!selection->service || strcmp(origin.service, selection->service) == 0) &&
           (!selection->instance ||
            (strcmp(origin.instance, selection->instance) == 0) != selection->excludes_instance) &&
           (!selection->series_key || observation_labelled_key(profile, series) == selection->series_key) &&
           selector_matches(selection->selector, &origin);
}

static bool includes(const struct series_filter *filter, const struct profile *profile, const struct series *series)
{
    const struct scope *scope = (const struct scope *)filter;

    return event_list_has(filter->event, profile_string(profile, series->event)) && series->kind == scope->kind &&
           selection_has_origin(scope->selection, profile, series);
}

/* It includes every kind, and every event unless the filter names one. */
static bool includes_any_kind(const struct series_filter *filter, const struct profile *profile,
                              const struct series *series)
{
    return (!filter->event || event_list_has(filter->event, profile_string(profile, series->event))) &&
           selection_has_origin(((const struct scope *)filter)->selection, profile, series);
}

struct scope scope_of_everything(const struct selection *selection)
{
    return (struct scope){
        {selection->event, selection_service(selection), includes_any_kind}, selection, .reach = selection->range};
}

static bool is_candidate(const struct scope *scope, const struct profile *catalog, size_t window)
{
    return !catalog->windows.items[window].idle && profile_window_series(catalog, window)->kind != KIND_METRIC &&
           includes_any_kind(&scope->filter, catalog, profile_window_series(catalog, window));
}

void scope_add_note(struct scope *scope, const char *format, ...)
{
    char note[384];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(note, sizeof note, format, arguments);
    va_end(arguments);
    if (!strstr(scope->note, note))
        text_join(scope->note, sizeof scope->note, ". Also, ", note);
}

void scope_add_service(struct scope *scope, const char *service)
{
    scope->service_count++;
    text_join(scope->services, sizeof scope->services, ", ", service);
}

/* Lower is better. The file's own choice comes first, then what people most often mean. */
static size_t rank_event(const struct profile *catalog, uint32_t event)
{
    const struct event_type *type = event_type_find(profile_string(catalog, event));

    if (event == catalog->default_event)
        return 0;
    return type && type->default_rank ? (size_t)type->default_rank : SIZE_MAX;
}

static bool is_better(const struct profile *catalog, uint32_t event, uint32_t other)
{
    size_t rank = rank_event(catalog, event), other_rank = rank_event(catalog, other);

    return rank != other_rank ? rank < other_rank
                              : strcmp(profile_string(catalog, event), profile_string(catalog, other)) < 0;
}

const char *selection_best_event(const struct selection *selection, const struct profile *catalog, bool *is_final)
{
    struct scope everything = scope_of_everything(selection);
    uint32_t best = 0;

    for (size_t i = 0; i < catalog->windows.count; i++) {
        uint32_t event = profile_window_series(catalog, i)->event;
        if ((!best || is_better(catalog, event, best)) && is_candidate(&everything, catalog, i))
            best = event;
    }
    *is_final = best && rank_event(catalog, best) <= 1;
    return best ? profile_string(catalog, best) : NULL;
}

void scope_init(struct scope *scope, const struct selection *selection, const char *event)
{
    const struct event_type *type = event_list_first_type(event);

    *scope = (struct scope){.filter = {event, selection_service(selection), includes},
                            .selection = selection,
                            .unit = type ? type->unit : UNIT_SAMPLES,
                            .has_counts = true,
                            .rate_is_cores = strcmp(event, EVENT_CPU) == 0,
                            .extent = TIME_RANGE_NONE,
                            .reach = selection->range};
}

/* A delta is preferred to a gauge, and a gauge to a lifetime counter. */
bool scope_choose_kind(struct scope *scope, const struct profile *catalog, struct time_range range)
{
    enum kind best = KIND_COUNT;

    for (size_t i = 0; i < catalog->windows.count; i++) {
        enum kind kind = profile_window_series(catalog, i)->kind;
        if (kind < best && window_ends_in(&catalog->windows.items[i], range) && is_candidate(scope, catalog, i))
            best = kind;
    }
    scope->kind = best == KIND_COUNT ? KIND_DELTA : best;
    return best != KIND_COUNT;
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

/* Lists the windows that the scope is completed from, and notes those that have the wrong kind. */
static id_array choose_windows(struct scope *scope, const struct profile *catalog, struct time_range range,
                               struct arena *arena)
{
    id_array chosen = {0};

    for (uint32_t i = 0; i < catalog->windows.count; i++) {
        const struct window *window = &catalog->windows.items[i];
        enum kind kind = profile_window_series(catalog, i)->kind;
        bool is_in_range = kind == KIND_GAUGE ? window->end_ms > range.from_ms && window->start_ms < range.to_ms
                                              : window_ends_in(window, range);
        if (!is_in_range || !is_candidate(scope, catalog, i))
            continue;
        if (kind == scope->kind)
            array_add(arena, &chosen, i);
        else
            scope_add_note(scope, "left out the %s rows of %s, which cannot be added to its %s rows", kind_names[kind],
                           scope->filter.event, kind_names[scope->kind]);
    }
    return chosen;
}

/* Finds a unit that suits all chosen windows, and checks that each can be converted to it. */
static bool choose_unit(struct scope *scope, const struct profile *catalog, id_array chosen, struct error *err)
{
    bool has_periods = true;

    scope->unit = NULL;
    for (size_t i = 0; i < chosen.count; i++) {
        const struct series *series = profile_window_series(catalog, chosen.items[i]);
        if (!add_unit(scope, scope->selection->use_counts ? UNIT_COUNT : profile_string(catalog, series->unit), err))
            return false;
        has_periods &= catalog->windows.items[chosen.items[i]].period_ns > 0;
    }
    scope->is_also_time = has_periods && is_sample_count(scope->unit) && scope->kind == KIND_DELTA;
    if (scope->is_also_time && scope->selection->prefers_time) {
        scope->unit = UNIT_NS;
        scope->is_also_time = false;
    }
    for (size_t i = 0; i < chosen.count; i++)
        if (!check_window(scope, catalog, chosen.items[i], err))
            return false;
    return true;
}

bool scope_survey(struct scope *scope, const struct profile *catalog, struct time_range range, struct error *err)
{
    struct arena arena = {0};
    bool *is_service_listed = arena_array(&arena, catalog->tree.strings.strings.count, sizeof *is_service_listed);
    id_array chosen = choose_windows(scope, catalog, range, &arena);

    scope->catalog = catalog;
    for (size_t i = 0; is_service_listed && i < chosen.count; i++) {
        const struct window *window = &catalog->windows.items[chosen.items[i]];
        const struct series *series = &catalog->series.items[window->series];
        scope->has_counts &= series->has_counts;
        scope->extent = time_range_join(scope->extent, window_span(window));
        if (series->service && !is_service_listed[series->service]) {
            is_service_listed[series->service] = true;
            scope_add_service(scope, profile_string(catalog, series->service));
        }
    }
    bool ok = arena_check(&arena, err) && (!chosen.count || choose_unit(scope, catalog, chosen, err));
    arena_release(&arena);
    return ok;
}

void scope_note_narrow_range(struct scope *scope, const struct profile *catalog)
{
    struct time_range range = scope->selection->range;
    int64_t range_ms = time_range_length_ms(range), longest_ms = range_ms;
    bool is_thinned = false;

    for (size_t i = 0; i < catalog->windows.count; i++) {
        const struct window *window = &catalog->windows.items[i];
        int64_t length_ms = window->observed_end_ms - window->observed_start_ms;
        bool is_near = window->end_ms > range.from_ms - length_ms && window->start_ms < range.to_ms + length_ms;
        if (length_ms > longest_ms && is_near && is_candidate(scope, catalog, i)) {
            longest_ms = length_ms;
            is_thinned = window->is_thinned;
        }
    }
    /* Scrapes take a little longer than they are asked to, so a range of just that length gets no warning. */
    if (longest_ms > range_ms + range_ms / 10)
        scope_add_note(scope, "the range of %s is narrower than the %sdata's windows of %s; %s",
                       duration_label(range_ms).text, is_thinned ? "thinned " : "", duration_label(longest_ms).text,
                       scope->kind == KIND_GAUGE ? "this is the level of the snapshots that stand for it"
                                                 : "a window counts whole if it ends in the range, so widen that");
}

int64_t scope_factor(const struct scope *scope, const struct profile *profile, size_t window)
{
    const char *unit = profile_string(profile, profile_window_series(profile, window)->unit);
    int64_t factor = 1;

    if (strcmp(unit, scope->unit) == 0)
        return 1;
    if (is_sample_count(unit) && strcmp(scope->unit, UNIT_NS) == 0)
        return profile->windows.items[window].period_ns;
    return scope->selection->use_counts || unit_convert(1, unit, scope->unit, &factor) ? factor : 0;
}

/* query/resolve.c: reads the catalogs that the steps of query/selection.h need, and no more.
 *
 * For the CPU time of a range, the catalog of that range is enough. Only a gauge, a chart and a range in which no
 * window ends need to know what lies around the range. */
#include "query/resolve.h"

#include "query/sample_keys.h"

const char *resolve_default_event(struct dataset *dataset, const struct selection *selection, struct error *err)
{
    const struct time_range ranges[] = {selection->range, time_range_widened(selection->range, PRESENCE_MARGIN_MS),
                                        TIME_RANGE_ALL};
    const char *event = NULL;
    bool is_final = false;

    for (size_t i = 0; i < COUNT_OF(ranges) && !is_final; i++) {
        const struct profile *catalog = dataset_catalog(dataset, ranges[i], selection_service(selection), err);
        if (!catalog)
            return NULL;
        event = selection_best_event(selection, catalog, &is_final);
    }
    return event ? event : EVENT_CPU;
}

bool resolve_presence(struct dataset *dataset, struct scope *scope, struct time_range surroundings, struct arena *arena,
                      struct error *err)
{
    struct presence *presence = arena_array(arena, 1, sizeof *presence);

    if (!presence)
        return arena_error(arena, err);
    presence_init(presence, &scope->filter, scope->kind, arena);
    scope->reach = surroundings;
    if (!dataset_read(dataset, scope, &presence->consumer, err) || !presence_finish(presence, err))
        return false;
    scope->presence = presence;
    scope->reach = time_range_overlap(
        surroundings, time_range_widened(presence_range(presence, scope->selection->range), presence->longest_ms));
    return true;
}

/* Chooses the kind from the windows around the range. For a gauge, it widens `surroundings` if those have none. */
static const struct profile *look_around(struct dataset *dataset, struct scope *scope, struct time_range *surroundings,
                                         struct error *err)
{
    const struct event_type *type = event_list_first_type(scope->filter.event);
    const struct profile *catalog = dataset_catalog(dataset, *surroundings, scope->filter.service, err);

    if (!catalog)
        return NULL;
    if (scope_choose_kind(scope, catalog, *surroundings) || (type && type->kind != KIND_GAUGE))
        return catalog;
    surroundings->to_ms = TIME_MAX_MS;
    catalog = dataset_catalog(dataset, *surroundings, scope->filter.service, err);
    if (catalog)
        scope_choose_kind(scope, catalog, *surroundings);
    return catalog;
}

/* Imported snapshots can be any time apart, so one that stands for the end of the range may lie beyond the margin. */
static bool may_lack_long_snapshot(const struct scope *scope, struct time_range surroundings)
{
    const struct presence *presence = scope->presence;

    return surroundings.to_ms < time_now_ms() &&
           (presence->longest_ms > PRESENCE_MARGIN_MS || presence->awaited.from_ms < scope->selection->range.to_ms);
}

static bool resolve_gauge(struct dataset *dataset, struct scope *scope, struct time_range surroundings, bool *is_empty,
                          struct error *err)
{
    struct time_range asked = scope->selection->range;

    if (!resolve_presence(dataset, scope, surroundings, &dataset->arena, err))
        return false;
    if (may_lack_long_snapshot(scope, surroundings)) {
        surroundings.to_ms = TIME_MAX_MS;
        if (!resolve_presence(dataset, scope, surroundings, &dataset->arena, err))
            return false;
    }

    const struct profile *catalog = dataset_catalog(dataset, surroundings, scope->filter.service, err);
    struct time_range range = presence_range(scope->presence, asked);
    if (!catalog)
        return false;
    *is_empty = coverage_within_ms(&scope->presence->data, range) == 0;
    if (*is_empty)
        return true;
    if (range.from_ms != asked.from_ms)
        scope_add_note(scope, "the next snapshot was not due yet, so this is the level at %s",
                       time_label(range.to_ms).text);
    else
        scope_note_narrow_range(scope, catalog);
    return scope_survey(scope, catalog, range, err);
}

static bool resolve_event(struct dataset *dataset, struct scope *scope, bool *is_empty, struct error *err)
{
    const struct selection *selection = scope->selection;
    struct time_range range = selection->range, surroundings = time_range_widened(range, PRESENCE_MARGIN_MS);
    const struct profile *catalog = dataset_catalog(dataset, range, selection_service(selection), err);

    *is_empty = !catalog || !scope_choose_kind(scope, catalog, range);
    if (catalog && *is_empty)
        catalog = look_around(dataset, scope, &surroundings, err);
    if (!catalog)
        return false;
    if (scope->kind == KIND_GAUGE)
        return resolve_gauge(dataset, scope, surroundings, is_empty, err);
    scope_note_narrow_range(scope, catalog);
    /* The steps of a range in which no window ends still have rates, from the windows around it. */
    return scope_survey(scope, catalog, *is_empty && selection->wants_steps ? surroundings : range, err);
}

/* A misspelt name in a list would otherwise go unnoticed, as the other events still give an answer. */
static void note_unknown_events(struct dataset *dataset, struct scope *scope)
{
    struct string_list names = event_list_split(scope->filter.event, &dataset->arena);

    for (size_t i = 0; names.count > 1 && scope->catalog && i < names.count; i++) {
        bool is_known = event_type_find(names.items[i]);
        for (size_t j = 0; j < scope->catalog->series.count && !is_known; j++)
            is_known =
                strcmp(profile_string(scope->catalog, scope->catalog->series.items[j].event), names.items[i]) == 0;
        if (!is_known)
            scope_add_note(scope, "this range has no event \"%.64s\"", names.items[i]);
    }
}

static bool resolve_series(struct dataset *dataset, const struct selection *selection, struct scope *scope,
                           bool *is_empty, struct error *err)
{
    const char *event = selection->event ? selection->event : resolve_default_event(dataset, selection, err);
    bool is_found_empty;

    if (!event)
        return false;
    scope_init(scope, selection, event);
    if (!resolve_event(dataset, scope, &is_found_empty, err) || !selector_check(selection->selector, err))
        return false;
    if (!is_found_empty)
        note_unknown_events(dataset, scope);
    *is_empty = is_found_empty;
    return true;
}

/* Sets `is_label` if any series in or near the range has a label with this key. */
static bool find_label(struct dataset *dataset, const struct selection *selection, const char *key, bool *is_label,
                       struct error *err)
{
    const struct time_range ranges[] = {selection->range, time_range_widened(selection->range, PRESENCE_MARGIN_MS)};

    *is_label = key_is_built_in(key) && strcmp(key, KEY_EVENT) != 0;
    for (size_t i = 0; i < COUNT_OF(ranges) && !*is_label; i++) {
        const struct profile *catalog = dataset_catalog(dataset, ranges[i], selection_service(selection), err);
        if (!catalog)
            return false;
        for (size_t j = 0; j < catalog->series.count && !*is_label; j++) {
            json_t *labels = labels_parse(profile_string(catalog, catalog->series.items[j].labels));
            *is_label = *labels_get(labels, key);
            json_decref(labels);
        }
    }
    return true;
}

/* Lists the keys of a scope's samples, until it has found all that its selector has deferred. */
struct key_search {
    struct consumer consumer;
    const struct scope *scope;
    struct string_table found;
    bool has_found_all;
};

static bool has_found_all(const struct key_search *search)
{
    const struct selector *selector = search->scope->selection->selector;

    for (size_t i = 0; selector_key(selector, i); i++)
        if (selector_is_deferred(selector, i) && !key_was_found(&search->found, selector_key(selector, i)))
            return false;
    return true;
}

static bool search_part(struct consumer *consumer, const struct profile *part, struct error *err)
{
    struct key_search *search = (struct key_search *)consumer;

    if (!sample_keys_list_part(part, &search->scope->filter, &search->found, err))
        return false;
    search->has_found_all = has_found_all(search);
    return !search->has_found_all;
}

/* The index of ids tells whether there are any, which saves reading a segment to find out. */
static bool search_index(struct dataset *dataset, struct key_search *search, struct error *err)
{
    const struct scope *scope = search->scope;

    for (size_t i = 0; dataset->reader && selector_key(scope->selection->selector, i); i++) {
        const char *key = selector_key(scope->selection->selector, i);
        bool has_ids = false;
        if (attribute_is_id(key) &&
            !reader_has_ids(dataset->reader, scope->reach, scope->filter.service, key, &has_ids, err))
            return false;
        if (has_ids)
            string_table_add(&search->found, key);
    }
    search->has_found_all = has_found_all(search);
    return true;
}

/* A deferred key is one that is matched against samples, and not against series. If no sample has it either, it is
 * treated as a label that every series lacks. The selector then matches all series or none, as for any missing label.
 */
static bool settle_deferred_keys(struct dataset *dataset, const struct selection *selection, struct scope *scope,
                                 bool *is_empty, struct error *err)
{
    struct key_search search = {{search_part}, scope};
    struct selector *selector = selection->selector;
    const char *missing = NULL;

    if (!string_table_init(&search.found, &dataset->arena))
        return arena_error(&dataset->arena, err);
    if (!search_index(dataset, &search, err) ||
        (!search.has_found_all && !dataset_read(dataset, scope, &search.consumer, err) && !search.has_found_all))
        return false;
    for (size_t i = 0; selector_key(selector, i); i++) {
        if (selector_is_deferred(selector, i) && !key_was_found(&search.found, selector_key(selector, i))) {
            selector_defer(selector, i, false);
            missing = selector_key(selector, i);
        }
    }
    if (!missing)
        return true;
    if (!resolve_series(dataset, selection, scope, is_empty, err))
        return false;
    if (search.found.strings.count > 1)
        scope_add_note(scope, "%s", key_warning(&search.found, missing));
    return true;
}

bool resolve_sample_keys(struct dataset *dataset, const struct selection *selection, struct wanted_ids *ids,
                         struct error *err)
{
    *ids = (struct wanted_ids){0};
    for (size_t i = 0; selection->selects_samples && selector_key(selection->selector, i); i++) {
        const char *key = selector_key(selection->selector, i);
        bool is_label;
        if (!find_label(dataset, selection, key, &is_label, err))
            return false;
        /* An id is looked for in the samples even if it is a label too, as a label has a limited number of values. */
        selector_defer(selection->selector, i, !is_label || attribute_is_id(key));
        if (attribute_is_id(key) && !is_label && !ids->values.count)
            *ids = (struct wanted_ids){key, selector_named_values(selection->selector, i, &dataset->arena)};
    }
    return true;
}

bool resolve_selection(struct dataset *dataset, const struct selection *selection, struct scope *scope, bool *is_empty,
                       struct error *err)
{
    struct wanted_ids ids;

    if (!resolve_sample_keys(dataset, selection, &ids, err))
        return false;
    if (!resolve_series(dataset, selection, scope, is_empty, err))
        return false;
    if (*is_empty || !selector_has_deferred_keys(selection->selector))
        return true;
    if (!settle_deferred_keys(dataset, selection, scope, is_empty, err))
        return false;
    scope->ids = ids;
    return arena_check(&dataset->arena, err);
}

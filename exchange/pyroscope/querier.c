/* exchange/pyroscope/querier.c: translates between Pyroscope's model and ours.
 *
 * Pyroscope selects by a profile type id, such as "memory:alloc_space:bytes:space:bytes", where we select by event. So
 * every call first lists the series in its range under their profile types. The calls for types and labels are answered
 * from that list. The other two look up the event in it, and then read the data as a report would. */
#include "exchange/pyroscope/querier.h"

#include <math.h>
#include <stdlib.h>

#include "core/labels.h"
#include "core/text.h"
#include "exchange/pyroscope/flame_levels.h"
#include "exchange/pyroscope/profile_type.h"
#include "query/grouped_series.h"
#include "query/resolve.h"

#define SERVICE_LABEL "service_name" /* Pyroscope gives the service under this label. */
#define DEFAULT_MAX_NODES 8192
#define MAX_MATCHERS 32

/* One series under one of its profile types. A series can have two: one for its values, and one for its counts. */
struct typed_series {
    const char *id, *event;
    struct origin origin;
    struct profile_type type;
    bool is_of_counts;
};

typedef ARRAY(struct typed_series) typed_series_array;

/* In a request, an end of 0 means that none was given. */
static struct time_range range_of(int64_t start_ms, int64_t end_ms)
{
    return (struct time_range){MIN(MAX(start_ms, 0), TIME_MAX_MS),
                               end_ms ? MIN(MAX(end_ms, 0), TIME_MAX_MS) : TIME_MAX_MS};
}

/* Pyroscope has no lifetime counters, so those are left out. A NULL service means all. */
static bool list_typed_series(struct dataset *dataset, struct time_range range, const char *service,
                              typed_series_array *entries, struct error *err)
{
    const struct profile *catalog = dataset_catalog(dataset, range, service, err);

    for (size_t i = 0; catalog && i < catalog->windows.count; i++) {
        const struct series *series = profile_window_series(catalog, i);
        if (series->kind == KIND_CUMULATIVE || catalog->windows.items[i].idle)
            continue;
        struct typed_series entry = {
            .event = profile_string(catalog, series->event),
            .origin = profile_origin_of(catalog, series),
            .type = profile_type_of(catalog, series, catalog->windows.items[i].period_ns, &dataset->arena),
        };
        for (int of_counts = 0; of_counts < 2; of_counts++) {
            entry.is_of_counts = of_counts;
            entry.id = profile_type_id(&entry.type, of_counts, &dataset->arena);
            if (entry.id)
                array_add(&dataset->arena, entries, entry);
        }
    }
    return catalog && arena_check(&dataset->arena, err);
}

static int compare_type_ids(const void *left, const void *right)
{
    return strcmp(((const struct typed_series *)left)->id, ((const struct typed_series *)right)->id);
}

static bool answer_types(struct dataset *dataset, const void *any_request, void *any_reply, struct error *err)
{
    const Pyro__TypesRequest *request = any_request;
    Pyro__TypesReply *reply = any_reply;
    typed_series_array entries = {0};

    if (!list_typed_series(dataset, range_of(request->start, request->end), NULL, &entries, err))
        return false;
    if (entries.count)
        qsort(entries.items, entries.count, sizeof *entries.items, compare_type_ids);
    reply->profile_types = arena_array(&dataset->arena, entries.count, sizeof *reply->profile_types);
    for (size_t i = 0; reply->profile_types && i < entries.count; i++) {
        const struct typed_series *entry = &entries.items[i];
        if (i > 0 && compare_type_ids(entry - 1, entry) == 0)
            continue;
        Pyro__Type *type = message_new(&pyro__type__descriptor, &dataset->arena);
        if (!type)
            continue;
        type->id = (char *)entry->id;
        type->name = (char *)entry->type.name;
        type->sample_type =
            (char *)(entry->is_of_counts ? entry->type.columns.count_type : entry->type.columns.value_type);
        type->sample_unit = (char *)(entry->is_of_counts ? "count" : entry->type.columns.value_unit);
        type->period_type = (char *)entry->type.columns.period_type;
        type->period_unit = (char *)entry->type.columns.period_unit;
        reply->profile_types[reply->n_profile_types++] = type;
    }
    return true;
}

/* If any selector matches the series, or there is none, this adds the names of its labels to `found`. If `name` is
 * given, it adds the value of that label instead. */
static void add_names(const struct typed_series *entry, struct selector *const *selectors, size_t selector_count,
                      const char *name, struct string_table *found)
{
    /* Pyroscope shows these as labels too. */
    const char *const own[][2] = {{SERVICE_LABEL, entry->origin.service},
                                  {"instance", entry->origin.instance},
                                  {"__name__", entry->type.name},
                                  {"__profile_type__", entry->id}};
    struct arena arena = {0};
    struct series_labels parsed;
    bool is_selected = !selector_count;

    series_labels_open(&parsed, &entry->origin); /* If this fails, Jansson treats the NULL object as an empty one. */
    json_t *labels = parsed.others;
    for (size_t i = 0; i < COUNT_OF(own); i++)
        json_object_set_new(labels, own[i][0], json_string(own[i][1]));
    for (size_t i = 0; !is_selected && i < selector_count; i++)
        is_selected = selector_matches(selectors[i], &(struct origin){entry->origin.service, entry->origin.instance,
                                                                      labels_format(&arena, labels)});
    if (is_selected && name) {
        string_table_add(found, labels_get(labels, name));
    } else if (is_selected) {
        for (void *at = json_object_iter(labels); at; at = json_object_iter_next(labels, at))
            string_table_add(found, json_object_iter_key(at));
    }
    series_labels_close(&parsed);
    arena_release(&arena);
}

/* Answers with the sorted names of all labels, or if `name` is given, with the sorted values of that label. */
static bool list_names(struct dataset *dataset, struct time_range range, struct string_list matchers, const char *name,
                       Pyro__NamesReply *reply, struct error *err)
{
    struct selector *selectors[MAX_MATCHERS] = {0};
    struct string_table found;
    typed_series_array entries = {0};

    if (matchers.count > MAX_MATCHERS)
        return error_set(err, ERROR_INPUT, "there are more than %d matchers", MAX_MATCHERS);
    if (!string_table_init(&found, &dataset->arena))
        return arena_error(&dataset->arena, err);
    bool ok = list_typed_series(dataset, range, NULL, &entries, err);
    for (size_t i = 0; ok && i < matchers.count; i++) {
        selectors[i] = selector_parse(matchers.items[i], err);
        ok = selectors[i] != NULL;
        selector_rename_key(selectors[i], SERVICE_LABEL, "service");
    }
    for (size_t i = 0; ok && i < entries.count; i++)
        add_names(&entries.items[i], selectors, matchers.count, name, &found);
    for (size_t i = 0; i < MAX_MATCHERS; i++) {
        ok = ok && selector_check(selectors[i], err);
        selector_free(selectors[i]);
    }
    reply->names = ok ? arena_array(&dataset->arena, found.strings.count, sizeof *reply->names) : NULL;
    if (!reply->names)
        return ok;
    /* String 0 is the empty one, which stands for a missing label. */
    for (uint32_t id = 1; id < found.strings.count; id++)
        reply->names[reply->n_names++] = (char *)string_table_get(&found, id);
    qsort(reply->names, reply->n_names, sizeof *reply->names, text_compare_pointers);
    return true;
}

static bool answer_names(struct dataset *dataset, const void *any_request, void *reply, struct error *err)
{
    const Pyro__NamesRequest *request = any_request;

    return list_names(dataset, range_of(request->start, request->end),
                      (struct string_list){(const char **)request->matchers, request->n_matchers}, NULL, reply, err);
}

static bool answer_values(struct dataset *dataset, const void *any_request, void *reply, struct error *err)
{
    const Pyro__ValuesRequest *request = any_request;

    return list_names(dataset, range_of(request->start, request->end),
                      (struct string_list){(const char **)request->matchers, request->n_matchers}, request->name, reply,
                      err);
}

/* The data that a profile type and a selector choose. It must not move, because the scope points to the selection. */
struct choice {
    struct selection selection;
    struct scope scope;
    struct view_options options;
    struct view view;
    bool is_empty;
};

/* Sets the selection's event, if any series with windows in `range` has this profile type. */
static bool find_event(struct selection *selection, struct dataset *dataset, const char *type_id,
                       struct time_range range, struct error *err)
{
    typed_series_array entries = {0};

    if (!list_typed_series(dataset, range, selection_service(selection), &entries, err))
        return false;
    for (size_t i = 0; i < entries.count; i++) {
        const struct typed_series *entry = &entries.items[i];
        if (strcmp(entry->id, type_id) != 0 || !selector_matches(selection->selector, &entry->origin))
            continue;
        selection->event = entry->event;
        selection->wants_time = !entry->is_of_counts;
        selection->use_counts |= entry->is_of_counts && !entry->type.counts_are_values;
    }
    return true;
}

/* Start with the range and `wants_steps` of the choice's selection set, and its options, and the rest zero. An unknown
 * profile type gives an empty choice, and no error. The caller frees the selector, even if this fails. */
static bool choose(struct choice *choice, struct dataset *dataset, const char *type_id, const char *selector,
                   struct error *err)
{
    struct selection *selection = &choice->selection;

    choice->is_empty = true;
    selection->selector = selector_parse(selector, err);
    selector_rename_key(selection->selector, SERVICE_LABEL, "service");
    selector_ignore_keys(selection->selector, "__"); /* Our series lack Pyroscope's internal labels. */
    if (!selection->selector || !find_event(selection, dataset, type_id, selection->range, err))
        return false;
    /* A gauge has a level even in a range in which no snapshot was taken. */
    if (!selection->event &&
        !find_event(selection, dataset, type_id, time_range_widened(selection->range, PRESENCE_MARGIN_MS), err))
        return false;
    if (!selection->event)
        return true;
    bool ok = resolve_selection(dataset, selection, &choice->scope, &choice->is_empty, err) &&
              view_init(&choice->view, &choice->options, &dataset->answer_arena, err);
    choice->is_empty |= choice->scope.kind == KIND_CUMULATIVE;
    return ok;
}

static Pyro__Series *make_series(const struct series_group *group, struct string_list names, struct arena *arena)
{
    Pyro__Series *series = message_new(&pyro__series__descriptor, arena);

    if (!series)
        return NULL;
    series->labels = arena_array(arena, names.count, sizeof *series->labels);
    series->points = arena_array(arena, group->points.count, sizeof *series->points);
    if (!series->labels || !series->points)
        return NULL;
    for (size_t i = 0; i < names.count; i++)
        if (*group->values[i])
            series->labels[series->n_labels++] = label_new(names.items[i], group->values[i], arena);
    for (size_t i = 0; i < group->points.count; i++) {
        Pyro__Point *point = message_new(&pyro__point__descriptor, arena);
        if (!point)
            return NULL;
        series->points[series->n_points++] = point;
        point->timestamp = group->points.items[i].end_ms;
        point->value = group->points.items[i].value;
    }
    return series;
}

/* Translates the name of a label in Pyroscope into our key. Pyroscope's "service" is an ordinary label, which no series
 * can have here, so it becomes the empty key, which no series has either. */
static const char *key_of_label(const char *name)
{
    if (strcmp(name, SERVICE_LABEL) == 0)
        return "service";
    return strcmp(name, "service") == 0 ? "" : name;
}

static bool answer_series(struct dataset *dataset, const void *any_request, void *any_reply, struct error *err)
{
    const Pyro__SeriesRequest *request = any_request;
    Pyro__SeriesReply *reply = any_reply;
    struct string_list names = {(const char **)request->group_by, request->n_group_by};
    struct grouped_series grouped = {0};
    struct choice choice = {{range_of(request->start, request->end), .wants_steps = true}};

    if (!(request->step >= 0.001 && request->step <= 1e9) || names.count > GROUP_MAX_KEYS)
        return error_set(err, ERROR_INPUT, "step must be at least a millisecond, and group_by can have %d labels",
                         GROUP_MAX_KEYS);
    for (size_t i = 0; i < names.count; i++)
        choice.options.groups.keys[choice.options.groups.key_count++] = key_of_label(names.items[i]);
    bool ok = choose(&choice, dataset, request->profile_typeid, request->label_selector, err) &&
              (choice.is_empty || grouped_series_read(&grouped, dataset, &choice.scope, &choice.view,
                                                      llround(request->step * SECOND_MS), err));
    selector_free(choice.selection.selector);
    size_t count = request->limit > 0 ? MIN(grouped.groups.count, (size_t)request->limit) : grouped.groups.count;
    reply->series = arena_array(&dataset->arena, count, sizeof *reply->series);
    for (size_t i = 0; ok && reply->series && i < count; i++)
        reply->series[reply->n_series++] = make_series(&grouped.groups.items[i], names, &dataset->arena);
    return ok;
}

static Pyro__Flame *make_flame(const struct flame_levels *levels, struct arena *arena)
{
    Pyro__Flame *flame = message_new(&pyro__flame__descriptor, arena);

    if (!flame)
        return NULL;
    flame->levels = arena_array(arena, levels->rows.count, sizeof *flame->levels);
    if (!flame->levels)
        return NULL;
    flame->names = (char **)levels->names.items;
    flame->n_names = levels->names.count;
    flame->total = levels->total;
    flame->max_self = levels->max_self;
    for (size_t i = 0; i < levels->rows.count; i++) {
        Pyro__Level *level = message_new(&pyro__level__descriptor, arena);
        if (!level)
            return NULL;
        flame->levels[flame->n_levels++] = level;
        level->values = levels->rows.items[i].numbers.items;
        level->n_values = levels->rows.items[i].numbers.count;
    }
    return flame;
}

/* In a request, 0 asks for the default, and a negative number for all nodes. */
static size_t node_limit(int64_t max_nodes)
{
    if (max_nodes == 0)
        return DEFAULT_MAX_NODES;
    return max_nodes > 0 ? (size_t)max_nodes : SIZE_MAX;
}

static bool answer_flame(struct dataset *dataset, const void *any_request, void *reply, struct error *err)
{
    const Pyro__FlameRequest *request = any_request;
    struct flame_levels levels;
    struct summary summary;
    struct choice choice = {{range_of(request->start, request->end)}};
    bool ok = choose(&choice, dataset, request->profile_typeid, request->label_selector, err);

    if (ok && !choice.is_empty) {
        /* Pyroscope does not count the boxes named "other", and each frame can have one. */
        size_t max_nodes = node_limit(request->max_nodes);
        summary_init(&summary, &choice.scope, &choice.view,
                     (struct tree_shape){max_nodes < INT32_MAX / 16 ? 2 * max_nodes + 3 : 0});
        ok = dataset_read(dataset, &choice.scope, &summary.walk.consumer, err);
        walk_finish(&summary.walk);
        ok = ok && summary_finish(&summary, err) && flame_levels_make(&levels, &summary, max_nodes, err);
        ((Pyro__FlameReply *)reply)->flamegraph = ok ? make_flame(&levels, &dataset->arena) : NULL;
    }
    selector_free(choice.selection.selector);
    return ok;
}

static const struct querier_call calls[] = {
    {"ProfileTypes", &pyro__types_request__descriptor, &pyro__types_reply__descriptor, answer_types},
    {"LabelNames", &pyro__names_request__descriptor, &pyro__names_reply__descriptor, answer_names},
    {"LabelValues", &pyro__values_request__descriptor, &pyro__names_reply__descriptor, answer_values},
    {"SelectSeries", &pyro__series_request__descriptor, &pyro__series_reply__descriptor, answer_series},
    {"SelectMergeStacktraces", &pyro__flame_request__descriptor, &pyro__flame_reply__descriptor, answer_flame},
};

const struct querier_call *querier_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (strcmp(calls[i].name, name) == 0)
            return &calls[i];
    return NULL;
}

#include "exchange/pyroscope/querier.h"

#include <math.h>
#include <stdlib.h>

#include "core/labels.h"
#include "exchange/pyroscope/flame_levels.h"
#include "exchange/pyroscope/profile_type.h"
#include "query/grouped_series.h"

#define SERVICE_LABEL "service_name" /* Pyroscope gives the service under this label. */
#define DEFAULT_MAX_NODES 8192
#define MAX_MATCHERS 32

/* One series, under one of its profile types. */
struct offer {
    const char *id, *event;
    struct origin origin;
    struct profile_type type;
    bool is_of_counts;
};

typedef ARRAY(struct offer) offer_array;

static struct time_range range_of(int64_t start_ms, int64_t end_ms)
{
    return (struct time_range){MIN(MAX(start_ms, 0), TIME_MAX_MS),
                               end_ms ? MIN(MAX(end_ms, 0), TIME_MAX_MS) : TIME_MAX_MS};
}

static const struct profile *list_offers(struct dataset *dataset, struct time_range range, offer_array *offers,
                                         struct error *err)
{
    const struct profile *catalog = dataset_catalog(dataset, range, err);

    for (size_t i = 0; catalog && i < catalog->windows.count; i++) {
        const struct series *series = profile_window_series(catalog, i);
        if (series->kind == KIND_CUMULATIVE || catalog->windows.items[i].idle)
            continue;
        struct offer offer = {NULL, profile_string(catalog, series->event), profile_origin_of(catalog, series),
                              profile_type_of(catalog, series, catalog->windows.items[i].period_ns, &dataset->arena)};
        for (int of_counts = 0; of_counts < 2; of_counts++) {
            offer.is_of_counts = of_counts;
            offer.id = profile_type_id(&offer.type, of_counts, &dataset->arena);
            if (offer.id)
                array_add(&dataset->arena, offers, offer);
        }
    }
    return arena_check(&dataset->arena, err) ? catalog : NULL;
}

static int compare_offers(const void *left, const void *right)
{
    return strcmp(((const struct offer *)left)->id, ((const struct offer *)right)->id);
}

static bool answer_types(struct dataset *dataset, const void *any_request, void *any_reply, struct error *err)
{
    const Pyro__TypesRequest *request = any_request;
    Pyro__TypesReply *reply = any_reply;
    offer_array offers = {0};

    if (!list_offers(dataset, range_of(request->start, request->end), &offers, err))
        return false;
    if (offers.count)
        qsort(offers.items, offers.count, sizeof *offers.items, compare_offers);
    reply->profile_types = arena_array(&dataset->arena, offers.count, sizeof *reply->profile_types);
    for (size_t i = 0; reply->profile_types && i < offers.count; i++) {
        const struct offer *offer = &offers.items[i];
        Pyro__Type *type =
            i && compare_offers(offer - 1, offer) == 0 ? NULL : message_new(&pyro__type__descriptor, &dataset->arena);
        if (!type)
            continue;
        type->id = (char *)offer->id;
        type->name = (char *)offer->type.name;
        type->sample_type =
            (char *)(offer->is_of_counts ? offer->type.columns.count_type : offer->type.columns.value_type);
        type->sample_unit = (char *)(offer->is_of_counts ? "count" : offer->type.columns.value_unit);
        type->period_type = (char *)offer->type.columns.period_type;
        type->period_unit = (char *)offer->type.columns.period_unit;
        reply->profile_types[reply->n_profile_types++] = type;
    }
    return true;
}

/* Adds the names of an offer's labels, or if `name` is given its value, provided that any of the selectors takes it. */
static void add_names(const struct offer *offer, struct selector *const *selectors, size_t selector_count,
                      const char *name, struct string_table *found)
{
    const char *const own[][2] = {{SERVICE_LABEL, offer->origin.service},
                                  {"instance", offer->origin.instance},
                                  {"__name__", offer->type.name},
                                  {"__profile_type__", offer->id}};
    struct arena arena = {0};
    struct series_labels parsed;
    bool is_taken = !selector_count;

    series_labels_open(&parsed, &offer->origin); /* If this fails, Jansson treats the NULL object as an empty one. */
    json_t *labels = parsed.others;
    for (size_t i = 0; i < COUNT_OF(own); i++)
        json_object_set_new(labels, own[i][0], json_string(own[i][1]));
    for (size_t i = 0; !is_taken && i < selector_count; i++)
        is_taken = selector_matches(selectors[i], &(struct origin){offer->origin.service, offer->origin.instance,
                                                                   labels_format(&arena, labels)});
    for (void *at = is_taken && !name ? json_object_iter(labels) : NULL; at; at = json_object_iter_next(labels, at))
        string_table_add(found, json_object_iter_key(at));
    if (is_taken && name)
        string_table_add(found, labels_get(labels, name));
    series_labels_close(&parsed);
    arena_release(&arena);
}

static int compare_texts(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static bool list_names(struct dataset *dataset, struct time_range range, struct string_list matchers, const char *name,
                       Pyro__NamesReply *reply, struct error *err)
{
    struct selector *selectors[MAX_MATCHERS] = {0};
    struct string_table found;
    offer_array offers = {0};
    bool ok = (matchers.count <= MAX_MATCHERS ||
               error_set(err, ERROR_INPUT, "there are more than %d matchers", MAX_MATCHERS)) &&
              (string_table_init(&found, &dataset->arena) || arena_error(&dataset->arena, err)) &&
              list_offers(dataset, range, &offers, err);

    for (size_t i = 0; ok && i < matchers.count; i++) {
        ok = (selectors[i] = selector_parse(matchers.items[i], err));
        selector_rename_key(selectors[i], SERVICE_LABEL, "service");
    }
    for (size_t i = 0; ok && i < offers.count; i++)
        add_names(&offers.items[i], selectors, matchers.count, name, &found);
    for (size_t i = 0; i < MAX_MATCHERS; i++) {
        ok = ok && selector_check(selectors[i], err);
        selector_free(selectors[i]);
    }
    reply->names = ok ? arena_array(&dataset->arena, found.strings.count, sizeof *reply->names) : NULL;
    if (!reply->names)
        return ok;
    for (uint32_t id = 1; id < found.strings.count; id++)
        reply->names[reply->n_names++] = (char *)string_table_get(&found, id);
    qsort(reply->names, reply->n_names, sizeof *reply->names, compare_texts);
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

/* A profile type and a selector, resolved. It must not move. The owner frees the selector. */
struct choice {
    struct selection selection;
    struct scope scope;
    struct view view;
    bool is_empty;
};

static bool choose(struct choice *choice, struct dataset *dataset, const char *type_id, const char *selector,
                   struct time_range range, struct error *err)
{
    static const struct view_options by_function;
    struct selection *selection = &choice->selection;
    offer_array offers = {0};

    *choice = (struct choice){.selection = {range, .selector = selector_parse(selector, err)}, .is_empty = true};
    const struct profile *catalog = selection->selector ? list_offers(dataset, range, &offers, err) : NULL;
    selector_rename_key(selection->selector, SERVICE_LABEL, "service");
    selector_ignore_keys(selection->selector, "__");
    for (const struct offer *offer = offers.items; catalog && offer < offers.items + offers.count; offer++) {
        if (strcmp(offer->id, type_id) != 0 || !selector_matches(selection->selector, &offer->origin))
            continue;
        selection->event = offer->event;
        selection->wants_time = !offer->is_of_counts;
        selection->use_counts |= offer->is_of_counts && !offer->type.counts_are_values;
    }
    if (!catalog || !selection->event)
        return catalog;
    bool ok = scope_resolve(&choice->scope, selection, catalog, &choice->is_empty, err) &&
              view_init(&choice->view, &by_function, &dataset->arena, err);
    choice->is_empty |= choice->scope.kind == KIND_CUMULATIVE;
    return ok;
}

static Pyro__Series *make_series(const struct series_group *group, struct string_list names, struct arena *arena)
{
    Pyro__Series *series = message_new(&pyro__series__descriptor, arena);

    if (!series || !(series->labels = arena_array(arena, names.count, sizeof *series->labels)) ||
        !(series->points = arena_array(arena, group->points.count, sizeof *series->points)))
        return NULL;
    for (size_t i = 0; i < names.count; i++)
        if (*group->values[i])
            series->labels[series->n_labels++] = label_new(names.items[i], group->values[i], arena);
    for (size_t i = 0; i < group->points.count; i++) {
        Pyro__Point *point = series->points[series->n_points++] = message_new(&pyro__point__descriptor, arena);
        if (!point)
            return NULL;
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
    struct time_range range = range_of(request->start, request->end);
    struct grouped_series grouped = {0};
    struct choice choice;

    if (!(request->step >= 0.001 && request->step <= 1e9) || names.count > GROUP_MAX_LABELS)
        return error_set(err, ERROR_INPUT, "step must be at least a millisecond, and group_by can have %d labels",
                         GROUP_MAX_LABELS);
    bool ok = choose(&choice, dataset, request->profile_typeid, request->label_selector, range, err);
    if (ok && !choice.is_empty) {
        const char *keys[GROUP_MAX_LABELS];
        for (size_t i = 0; i < names.count; i++)
            keys[i] = key_of_label(names.items[i]);
        grouped_series_init(&grouped, &choice.scope, &choice.view, (struct string_list){keys, names.count},
                            llround(request->step * SECOND_MS));
        ok = dataset_read(dataset, &choice.scope, &grouped.walk.consumer, err) && grouped_series_finish(&grouped, err);
    }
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

    if (!flame || !(flame->levels = arena_array(arena, levels->rows.count, sizeof *flame->levels)))
        return NULL;
    flame->names = (char **)levels->names.items;
    flame->n_names = levels->names.count;
    flame->total = levels->total;
    flame->max_self = levels->max_self;
    for (size_t i = 0; i < levels->rows.count; i++) {
        Pyro__Level *level = flame->levels[flame->n_levels++] = message_new(&pyro__level__descriptor, arena);
        if (!level)
            return NULL;
        level->values = levels->rows.items[i].numbers.items;
        level->n_values = levels->rows.items[i].numbers.count;
    }
    return flame;
}

static bool answer_flame(struct dataset *dataset, const void *any_request, void *reply, struct error *err)
{
    const Pyro__FlameRequest *request = any_request;
    size_t max_nodes = request->max_nodes > 0 ? (size_t)request->max_nodes
                       : request->max_nodes   ? SIZE_MAX
                                              : DEFAULT_MAX_NODES;
    struct flame_levels levels;
    struct summary summary;
    struct choice choice;
    bool ok = choose(&choice, dataset, request->profile_typeid, request->label_selector,
                     range_of(request->start, request->end), err);

    if (ok && !choice.is_empty) {
        summary_init(&summary, &choice.scope, &choice.view, NULL);
        ok = dataset_read(dataset, &choice.scope, &summary.walk.consumer, err) && summary_finish(&summary, err) &&
             flame_levels_make(&levels, &summary, max_nodes, err);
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

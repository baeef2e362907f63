/* exchange/pyroscope/querier_lists.c: the three calls about labels are one search. It gives each series the labels that
 * it would have in Pyroscope, tests the matchers on those, and collects a few texts from each series that matches. */
#include "exchange/pyroscope/querier_lists.h"

#include <stdlib.h>

#include "core/text.h"
#include "exchange/pyroscope/querier_catalog.h"

#define MAX_MATCHERS 32

/* Returns the texts of a table in order, in its arena. It leaves out the empty one, which stands for a missing
 * label. */
static struct string_list sorted_texts(const struct string_table *table)
{
    struct string_list list = {arena_array(table->arena, table->strings.count, sizeof *list.items)};

    if (!list.items)
        return list;
    for (uint32_t id = 1; id < table->strings.count; id++)
        list.items[list.count++] = string_table_get(table, id);
    qsort(list.items, list.count, sizeof *list.items, text_compare_pointers);
    return list;
}

bool answer_types(struct dataset *dataset, const void *any_request, void *any_reply, struct error *err)
{
    const Pyro__TypesRequest *request = any_request;
    Pyro__TypesReply *reply = any_reply;
    struct arena *arena = &dataset->arena;
    typed_series_array entries = {0};
    struct string_table found;

    if (!string_table_init(&found, arena))
        return arena_error(arena, err);
    if (!typed_series_list(dataset, querier_range(request->start, request->end), NULL, &entries, err))
        return false;
    for (size_t i = 0; i < entries.count; i++)
        string_table_add(&found, entries.items[i].type_id);

    struct string_list ids = sorted_texts(&found);
    reply->profile_types = arena_array(arena, ids.count, sizeof *reply->profile_types);
    for (size_t i = 0; i < ids.count; i++) {
        Pyro__Type *type = message_new(&pyro__type__descriptor, arena);
        struct type_texts texts;
        if (!type || !reply->profile_types)
            return arena_error(arena, err);
        if (!type_texts_parse(&texts, ids.items[i], arena, err))
            return false;
        type->id = (char *)texts.of[TYPE_ID];
        type->name = (char *)texts.of[TYPE_NAME];
        type->sample_type = (char *)texts.of[TYPE_SAMPLE];
        type->sample_unit = (char *)texts.of[TYPE_UNIT];
        type->period_type = (char *)texts.of[TYPE_PERIOD];
        type->period_unit = (char *)texts.of[TYPE_PERIOD_UNIT];
        reply->profile_types[reply->n_profile_types++] = type;
    }
    return true;
}

bool answer_stats(struct dataset *dataset, const void *request, void *any_reply, struct error *err)
{
    Pyro__StatsReply *reply = any_reply;
    typed_series_array entries = {0};
    struct time_range extent = TIME_RANGE_NONE;

    if (!typed_series_list(dataset, TIME_RANGE_ALL, NULL, &entries, err))
        return false;
    for (size_t i = 0; i < entries.count; i++)
        extent = time_range_join(extent, entries.items[i].extent);
    if (entries.count) {
        reply->data_ingested = true;
        reply->oldest_profile_time = extent.from_ms;
        reply->newest_profile_time = extent.to_ms;
    }
    return true;
}

/* Labels */

/* Start with the first four members set. */
struct label_search {
    struct time_range range;
    struct string_list matchers; /* A series must match one of these, unless there are none. */
    /* Takes what it wants from the labels of one series, which it may change. */
    void (*collect)(struct label_search *search, json_t *labels);
    struct string_list names; /* These are the labels that `collect` is asked about. */

    struct selector *selectors[MAX_MATCHERS];
    struct string_table found;
    ARRAY(Pyro__LabelSet *) sets;
};

/* Returns false if memory runs out. */
static bool add_labels_of_pyroscope(json_t *labels, const struct origin *origin, const struct type_texts *type)
{
    bool ok = json_object_set_new(labels, SERVICE_LABEL, json_string(origin->service)) == 0 &&
              json_object_set_new(labels, INTERNAL_SERVICE_LABEL, json_string(origin->service)) == 0 &&
              json_object_set_new(labels, "instance", json_string(origin->instance)) == 0;

    for (size_t i = 0; ok && i < TYPE_TEXT_COUNT; i++)
        ok = json_object_set_new(labels, type_labels[i], json_string(type->of[i])) == 0;
    return ok;
}

static bool search_series(struct label_search *search, const struct typed_series *entry, struct error *err)
{
    struct arena arena = {0};
    struct origin origin = entry->origin;
    struct type_texts type;
    json_t *labels = labels_parse(origin.labels);
    bool is_selected = !search->matchers.count;
    bool ok = type_texts_parse(&type, entry->type_id, &arena, err) &&
              (add_labels_of_pyroscope(labels, &origin, &type) || error_set(err, ERROR_SYSTEM, "out of memory"));

    if (ok && !is_selected)
        origin.labels = labels_format(&arena, labels);
    for (size_t i = 0; ok && !is_selected && i < search->matchers.count; i++)
        is_selected = selector_matches(search->selectors[i], &origin);
    if (ok && is_selected)
        search->collect(search, labels);
    ok = ok && arena_check(&arena, err);
    json_decref(labels);
    arena_release(&arena);
    return ok;
}

static bool search_labels(struct label_search *search, struct dataset *dataset, struct error *err)
{
    typed_series_array entries = {0};

    if (search->matchers.count > MAX_MATCHERS)
        return error_set(err, ERROR_INPUT, "there are more than %d matchers", MAX_MATCHERS);
    if (!string_table_init(&search->found, &dataset->arena))
        return arena_error(&dataset->arena, err);
    bool ok = typed_series_list(dataset, search->range, NULL, &entries, err);
    for (size_t i = 0; ok && i < search->matchers.count; i++) {
        search->selectors[i] = querier_selector(search->matchers.items[i], err);
        ok = search->selectors[i] != NULL;
    }
    for (size_t i = 0; ok && i < entries.count; i++)
        ok = search_series(search, &entries.items[i], err);
    for (size_t i = 0; i < search->matchers.count; i++) {
        ok = ok && selector_check(search->selectors[i], err);
        selector_free(search->selectors[i]);
    }
    return ok && arena_check(&dataset->arena, err);
}

static bool list_found(struct label_search *search, struct dataset *dataset, Pyro__NamesReply *reply, struct error *err)
{
    if (!search_labels(search, dataset, err))
        return false;

    struct string_list found = sorted_texts(&search->found);
    reply->names = (char **)found.items;
    reply->n_names = found.count;
    return true;
}

static void collect_names(struct label_search *search, json_t *labels)
{
    for (void *at = json_object_iter(labels); at; at = json_object_iter_next(labels, at))
        string_table_add(&search->found, json_object_iter_key(at));
}

bool answer_names(struct dataset *dataset, const void *any_request, void *reply, struct error *err)
{
    const Pyro__NamesRequest *request = any_request;
    struct label_search search = {querier_range(request->start, request->end), REQUEST_LIST(request, matchers),
                                  collect_names};

    return list_found(&search, dataset, reply, err);
}

static void collect_value(struct label_search *search, json_t *labels)
{
    string_table_add(&search->found, labels_get(labels, search->names.items[0]));
}

bool answer_values(struct dataset *dataset, const void *any_request, void *reply, struct error *err)
{
    const Pyro__ValuesRequest *request = any_request;
    const char *name = request->name;
    struct label_search search = {
        querier_range(request->start, request->end), REQUEST_LIST(request, matchers), collect_value, {&name, 1}};

    return list_found(&search, dataset, reply, err);
}

static int compare_labels(const void *left, const void *right)
{
    const Pyro__Label *a = *(Pyro__Label *const *)left, *b = *(Pyro__Label *const *)right;
    int order = strcmp(a->name, b->name);

    return order ? order : strcmp(a->value, b->value);
}

static int compare_sets(const void *left, const void *right)
{
    const Pyro__LabelSet *a = *(Pyro__LabelSet *const *)left, *b = *(Pyro__LabelSet *const *)right;
    int order = 0;

    for (size_t i = 0; !order && i < MIN(a->n_labels, b->n_labels); i++)
        order = compare_labels(&a->labels[i], &b->labels[i]);
    return order ? order : COMPARE(a->n_labels, b->n_labels);
}

static void collect_set(struct label_search *search, json_t *labels)
{
    struct arena *arena = search->found.arena;
    Pyro__LabelSet *set = message_new(&pyro__label_set__descriptor, arena);
    ARRAY(Pyro__Label *) kept = {0};

    for (void *at = json_object_iter(labels); at; at = json_object_iter_next(labels, at)) {
        const char *name = json_object_iter_key(at);
        if (!search->names.count || string_list_has(search->names, name))
            array_add(arena, &kept,
                      label_new(string_table_keep(&search->found, name),
                                string_table_keep(&search->found, labels_get(labels, name)), arena));
    }
    if (!set || !kept.count || arena->failure)
        return;
    qsort(kept.items, kept.count, sizeof *kept.items, compare_labels);
    set->labels = kept.items;
    set->n_labels = kept.count;
    array_add(arena, &search->sets, set);
}

bool answer_label_sets(struct dataset *dataset, const void *any_request, void *any_reply, struct error *err)
{
    const Pyro__LabelSetsRequest *request = any_request;
    Pyro__LabelSetsReply *reply = any_reply;
    struct label_search search = {querier_range(request->start, request->end), REQUEST_LIST(request, matchers),
                                  collect_set, REQUEST_LIST(request, label_names)};

    if (!search_labels(&search, dataset, err))
        return false;

    Pyro__LabelSet **sets = reply->labels_set = search.sets.items;
    if (search.sets.count)
        qsort(sets, search.sets.count, sizeof *sets, compare_sets);
    /* Series that differ only in labels that were not asked for are listed once. */
    for (size_t i = 0; i < search.sets.count; i++)
        if (!reply->n_labels_set || compare_sets(&sets[reply->n_labels_set - 1], &sets[i]) != 0)
            sets[reply->n_labels_set++] = sets[i];
    return true;
}

/* exchange/pyroscope/querier_charts.c: the sums of a series are those of `timeline`, which shares each window out among
 * its steps. Averages, heatmaps and exemplars are about whole windows, and come from a grid (querier_grid.h). */
#include "exchange/pyroscope/querier_charts.h"

#include <math.h>
#include <stdlib.h>

#include "exchange/pyroscope/querier_choice.h"
#include "exchange/pyroscope/querier_grid.h"
#include "query/grouped_series.h"

/* Start with `dataset`, `names` and the grid's `wants_spans` set, and the rest zero. It must not move. */
struct chart {
    struct dataset *dataset;
    struct string_list names; /* These are the labels to group by. */
    struct grid grid;
    struct choice choice;
};

/* Returns the text of the profile type that a label stands for, or TYPE_TEXT_COUNT. */
static enum type_text type_text_of_label(const char *name)
{
    enum type_text text = 0;

    while (text < TYPE_TEXT_COUNT && strcmp(name, type_labels[text]) != 0)
        text++;
    return text;
}

/* Translates the name of a label in Pyroscope into our key. A label of the profile type has the same value for all
 * chosen series. So has "service", which is an ordinary label in Pyroscope and one that no series can have here. Both
 * become KEY_EVENT, which splits nothing because only one event is chosen. */
static const char *key_of_label(const char *name)
{
    if (strcmp(name, SERVICE_LABEL) == 0 || strcmp(name, INTERNAL_SERVICE_LABEL) == 0)
        return "service";
    return strcmp(name, "service") == 0 || type_text_of_label(name) < TYPE_TEXT_COUNT ? KEY_EVENT : name;
}

static const char *value_of_label(const struct chart *chart, const char *name, const char *value_of_key)
{
    enum type_text text = type_text_of_label(name);

    if (text < TYPE_TEXT_COUNT)
        return chart->choice.type.of[text];
    return strcmp(name, "service") == 0 ? "" : value_of_key;
}

/* Call choice_release() even if this fails. */
static bool chart_choose(struct chart *chart, const struct criteria *criteria, double step_seconds, struct error *err)
{
    struct grouping_options *groups = &chart->choice.options.groups;
    size_t max_keys = GROUP_MAX_KEYS - (chart->grid.visitor.wants_spans ? SPAN_KEY_COUNT : 0);

    if (!(step_seconds >= 0.001 && step_seconds <= 1e9))
        return error_set(err, ERROR_INPUT, "step must be from 0.001 to 1e9 seconds");
    if (chart->names.count > max_keys)
        return error_set(err, ERROR_LIMIT, "group_by has more than %zu labels", max_keys);
    for (size_t i = 0; i < chart->names.count; i++)
        groups->keys[groups->key_count++] = key_of_label(chart->names.items[i]);
    chart->grid.step_ms = llround(step_seconds * SECOND_MS);
    return choice_make(&chart->choice, chart->dataset, criteria, err);
}

static bool chart_read_grid(struct chart *chart, size_t bucket_count, struct error *err)
{
    chart->grid.bucket_count = bucket_count;
    return grid_read(&chart->grid, chart->dataset, &chart->choice.scope, &chart->choice.options, err);
}

/* Messages. They live in the dataset's arena, where a failure shows. */

typedef ARRAY(Pyro__Label *) label_array;

static void add_label(struct arena *arena, label_array *labels, const char *name, const char *value)
{
    if (*value)
        array_add(arena, labels, label_new(name, value, arena));
}

static label_array labels_of_group(const struct chart *chart, const char *const *values)
{
    label_array labels = {0};

    for (size_t i = 0; i < chart->names.count; i++)
        add_label(&chart->dataset->arena, &labels, chart->names.items[i],
                  value_of_label(chart, chart->names.items[i], values[i]));
    return labels;
}

/* An exemplar has the labels that its group does not. */
static label_array labels_of_exemplar(const struct chart *chart, const struct window_item *item)
{
    const char *const own[][2] = {
        {SERVICE_LABEL, item->origin.service}, {"instance", item->origin.instance}, {KEY_SPAN_NAME, item->span_name}};
    struct arena *arena = &chart->dataset->arena;
    json_t *others = labels_parse(item->origin.labels);
    label_array labels = {0};

    for (size_t i = 0; i < COUNT_OF(own); i++)
        if (!string_list_has(chart->names, own[i][0]) && !*labels_get(others, own[i][0]))
            add_label(arena, &labels, own[i][0], own[i][1]);
    for (void *at = json_object_iter(others); at; at = json_object_iter_next(others, at)) {
        const char *name = json_object_iter_key(at);
        if (!string_list_has(chart->names, name))
            add_label(arena, &labels, arena_printf(arena, "%s", name),
                      arena_printf(arena, "%s", labels_get(others, name)));
    }
    json_decref(others);
    return labels;
}

static Pyro__Exemplar *make_exemplar(const struct chart *chart, const struct window_item *item)
{
    Pyro__Exemplar *exemplar = message_new(&pyro__exemplar__descriptor, &chart->dataset->arena);
    label_array labels = labels_of_exemplar(chart, item);

    if (!exemplar)
        return NULL;
    /* Drilldown opens a span by asking for the millisecond after this time, so the window must end in that. */
    exemplar->timestamp = item->end_ms - 1;
    exemplar->profile_id = (char *)profile_id_of(item->series_key, item->end_ms, &chart->dataset->arena);
    exemplar->span_id = (char *)item->span_id;
    exemplar->trace_id = (char *)item->trace_id;
    exemplar->value = item->value;
    exemplar->labels = labels.items;
    exemplar->n_labels = labels.count;
    return exemplar;
}

/* Ranking the lines of a grid */

struct ranked_line {
    const struct grid_line *line;
    double weight;
};

static int compare_lines(const void *left, const void *right)
{
    const struct ranked_line *a = left, *b = right;
    int order = COMPARE(b->weight, a->weight);

    for (size_t i = 0; !order && i < GROUP_MAX_KEYS; i++)
        order = strcmp(a->line->values[i], b->line->values[i]);
    return order;
}

static double count_of_cell(const struct grid_cell *cell)
{
    return (double)cell->count;
}

static double mean_of_cell(const struct grid_cell *cell)
{
    return cell->sum / (double)cell->count;
}

/* Returns all lines of the grid, ordered by the weight of their cells, with the heaviest first. Returns NULL if the
 * arena fails. */
static struct ranked_line *rank_lines(const struct chart *chart, double (*weigh)(const struct grid_cell *))
{
    struct ranked_line *ranked = arena_array(&chart->dataset->arena, chart->grid.lines.count, sizeof *ranked);

    if (!ranked)
        return NULL;
    for (size_t i = 0; i < chart->grid.lines.count; i++) {
        const struct grid_line *line = ranked[i].line = &chart->grid.lines.items[i];
        for (size_t j = 0; j < line->cell_count; j++)
            ranked[i].weight += weigh(&line->cells[j]);
    }
    qsort(ranked, chart->grid.lines.count, sizeof *ranked, compare_lines);
    return ranked;
}

/* In a request, only a positive number is a limit. */
static size_t count_within(size_t count, int64_t limit)
{
    return limit > 0 ? MIN(count, (size_t)limit) : count;
}

/* Series */

/* Each point gets the largest item of its step as its exemplar, if the grid has one. */
static Pyro__Series *make_series(const struct chart *chart, const struct series_group *group, bool has_exemplars)
{
    struct arena *arena = &chart->dataset->arena;
    Pyro__Series *series = message_new(&pyro__series__descriptor, arena);
    Pyro__Point **points = arena_array(arena, group->points.count, sizeof *points);
    label_array labels = labels_of_group(chart, group->values);
    const struct grid_line *line = has_exemplars ? grid_find_line(&chart->grid, group->values) : NULL;

    if (!series || !points)
        return NULL;
    for (size_t i = 0, cell = 0; i < group->points.count; i++) {
        Pyro__Point *point = points[i] = message_new(&pyro__point__descriptor, arena);
        if (!point)
            return NULL;
        point->timestamp = group->points.items[i].end_ms;
        point->value = group->points.items[i].value;
        while (line && cell < line->cell_count && line->cells[cell].key.end_ms < point->timestamp)
            cell++;
        if (!line || cell == line->cell_count || line->cells[cell].key.end_ms != point->timestamp)
            continue;
        point->exemplars = arena_array(arena, 1, sizeof *point->exemplars);
        if (point->exemplars)
            point->exemplars[point->n_exemplars++] = make_exemplar(chart, &line->cells[cell].largest);
    }
    *series = (Pyro__Series){series->base, labels.count, labels.items, group->points.count, points};
    return series;
}

/* Sets the groups to the means of the windows that end in each step. */
static bool read_averages(struct chart *chart, struct grouped_series *grouped, struct error *err)
{
    struct arena *arena = &chart->dataset->arena;
    const struct ranked_line *ranked = chart_read_grid(chart, 1, err) ? rank_lines(chart, mean_of_cell) : NULL;

    if (!ranked)
        return arena_error(arena, err);
    for (size_t i = 0; i < chart->grid.lines.count; i++) {
        const struct grid_line *line = ranked[i].line;
        struct series_group group = {0};
        memcpy(group.values, line->values, sizeof group.values);
        for (const struct grid_cell *cell = line->cells; cell < line->cells + line->cell_count; cell++)
            array_add(arena, &group.points, (struct group_point){cell->key.end_ms, mean_of_cell(cell)});
        array_add(arena, &grouped->groups, group);
    }
    return arena_check(arena, err);
}

static bool read_sums(struct chart *chart, struct grouped_series *grouped, bool has_exemplars, struct error *err)
{
    struct choice *choice = &chart->choice;

    if (!grouped_series_read(grouped, chart->dataset, &choice->scope, &choice->view, chart->grid.step_ms, err))
        return false;
    chart->grid.step_ms = grouped->steps.step_ms; /* It may have been multiplied. */
    return !has_exemplars || chart_read_grid(chart, 1, err);
}

bool answer_series(struct dataset *dataset, const void *any_request, void *any_reply, struct error *err)
{
    const Pyro__SeriesRequest *request = any_request;
    Pyro__SeriesReply *reply = any_reply;
    bool is_average = request->aggregation == PYRO__AGGREGATION__TIME_SERIES_AGGREGATION_TYPE_AVERAGE;
    bool has_exemplars = request->exemplar_type > PYRO__EXEMPLAR_TYPE__EXEMPLAR_TYPE_NONE;
    struct chart chart = {dataset, REQUEST_LIST(request, group_by),
                          .grid.visitor.wants_spans = request->exemplar_type == PYRO__EXEMPLAR_TYPE__EXEMPLAR_TYPE_SPAN,
                          .choice.selection.wants_steps = true};
    struct grouped_series grouped = {0};

    if (is_average && chart.grid.visitor.wants_spans)
        return error_set(err, ERROR_INPUT, "exemplar_type: an average is of whole profiles, so it has no spans");
    bool ok = chart_choose(&chart, &(struct criteria){CRITERIA_OF(request), request->stack_trace_selector},
                           request->step, err);
    if (ok && !chart.choice.is_empty)
        ok = is_average ? read_averages(&chart, &grouped, err) : read_sums(&chart, &grouped, has_exemplars, err);

    size_t count = ok ? count_within(grouped.groups.count, request->limit) : 0;
    reply->series = arena_array(&dataset->arena, count, sizeof *reply->series);
    for (size_t i = 0; reply->series && i < count; i++)
        reply->series[reply->n_series++] = make_series(&chart, &grouped.groups.items[i], has_exemplars);
    choice_release(&chart.choice);
    return ok;
}

/* Heatmaps */

static Pyro__Slot *make_slot(const struct chart *chart, int64_t end_ms)
{
    struct arena *arena = &chart->dataset->arena;
    Pyro__Slot *slot = message_new(&pyro__slot__descriptor, arena);

    if (!slot)
        return NULL;
    slot->timestamp = end_ms;
    slot->n_y_min = slot->n_counts = GRID_MAX_BUCKETS;
    slot->y_min = arena_array(arena, GRID_MAX_BUCKETS, sizeof *slot->y_min);
    slot->counts = arena_array(arena, GRID_MAX_BUCKETS, sizeof *slot->counts);
    slot->exemplars = arena_array(arena, GRID_MAX_BUCKETS, sizeof *slot->exemplars);
    if (!slot->y_min || !slot->counts || !slot->exemplars)
        return NULL;
    for (size_t i = 0; i < GRID_MAX_BUCKETS; i++)
        slot->y_min[i] = (double)chart->grid.bucket_starts[i];
    return slot;
}

static Pyro__Heatmap *make_heatmap(const struct chart *chart, const struct grid_line *line, bool has_exemplars)
{
    struct arena *arena = &chart->dataset->arena;
    Pyro__Heatmap *heatmap = message_new(&pyro__heatmap__descriptor, arena);
    label_array labels = labels_of_group(chart, line->values);
    ARRAY(Pyro__Slot *) slots = {0};
    Pyro__Slot *slot = NULL;

    for (const struct grid_cell *cell = line->cells; cell < line->cells + line->cell_count; cell++) {
        if (!slot || slot->timestamp != cell->key.end_ms) {
            slot = make_slot(chart, cell->key.end_ms);
            array_add(arena, &slots, slot);
        }
        if (!slot)
            return NULL;
        slot->counts[cell->key.bucket] = (int32_t)MIN(cell->count, INT32_MAX);
        if (has_exemplars)
            slot->exemplars[slot->n_exemplars++] = make_exemplar(chart, &cell->largest);
    }
    if (heatmap)
        *heatmap = (Pyro__Heatmap){heatmap->base, labels.count, labels.items, slots.count, slots.items};
    return heatmap;
}

bool answer_heatmap(struct dataset *dataset, const void *any_request, void *any_reply, struct error *err)
{
    const Pyro__HeatmapRequest *request = any_request;
    Pyro__HeatmapReply *reply = any_reply;
    bool is_of_spans = request->query_type == PYRO__HEATMAP_TYPE__HEATMAP_QUERY_TYPE_SPAN;
    bool has_exemplars = request->exemplar_type > PYRO__EXEMPLAR_TYPE__EXEMPLAR_TYPE_NONE;
    struct chart chart = {dataset, REQUEST_LIST(request, group_by), .grid.visitor.wants_spans = is_of_spans};

    if (has_exemplars && is_of_spans != (request->exemplar_type == PYRO__EXEMPLAR_TYPE__EXEMPLAR_TYPE_SPAN))
        return error_set(err, ERROR_INPUT, "exemplar_type must be none, or be of the same kind as query_type");
    bool ok = chart_choose(&chart, &(struct criteria){CRITERIA_OF(request)}, request->step, err) &&
              (chart.choice.is_empty || chart_read_grid(&chart, GRID_MAX_BUCKETS, err));

    const struct ranked_line *ranked = ok ? rank_lines(&chart, count_of_cell) : NULL;
    size_t count = ranked ? count_within(chart.grid.lines.count, request->limit) : 0;
    reply->series = arena_array(&dataset->arena, count, sizeof *reply->series);
    for (size_t i = 0; reply->series && i < count; i++)
        reply->series[reply->n_series++] = make_heatmap(&chart, ranked[i].line, has_exemplars);
    choice_release(&chart.choice);
    return ok;
}

/* query/explain/step_table.c: sorts the windows of each part by step, and adds up the stacks of one step at a time. A
 * window counts whole for the step in which it ends, as it does for a range.
 *
 * The squares of the samples tell how much a value varies by chance: a sum of a few long waits varies more than an
 * equal sum of many short ones. They travel through a function_counter in place of the counts. */
#include "query/explain/step_table.h"

#include <math.h>
#include <stdlib.h>

#include "query/resolve.h"

/* The exposure of one series, or of one instance, in one step of a part. */
struct step_exposure {
    struct exposure_key {
        uint32_t owner, step;
    } key;
    uint32_t instance;
    double exposure;
};

struct part_reader {
    struct step_table *table;
    const struct profile *part;
    TABLE(struct step_exposure) series_exposures;
    struct function_counter counter;
    bool counts_functions;
};

static size_t step_of(const struct step_table *table, const struct selected_window *selected)
{
    return step_plan_find(&table->plan, table->side, selected->window->end_ms);
}

static bool window_counts(const struct step_table *table, const struct selected_window *selected)
{
    return table->is_gauge ? window_ends_in(selected->window, table->plan.sides[table->side].range) : selected->weight;
}

static void add_to_row(struct step_table *table, uint32_t id, enum measure_kind kind, size_t step, double amount)
{
    if (amount == 0 || (id >= table->rows.count && !array_extend(&table->arena, &table->rows, id + 1)))
        return;

    float **amounts = &table->rows.items[id].amounts[kind];
    if (!*amounts)
        *amounts = arena_array(&table->arena, step_plan_count(&table->plan), sizeof **amounts);
    if (*amounts)
        (*amounts)[step] += (float)amount;
}

static void add_function(struct step_table *table, uint32_t frame, size_t step, double self, double cumulative,
                         double sum_of_squares)
{
    add_to_row(table, frame, MEASURE_SELF, step, self);
    add_to_row(table, frame, MEASURE_CUMULATIVE, step, cumulative);
    if (frame < table->rows.count) {
        table->rows.items[frame].sum += cumulative;
        table->rows.items[frame].sum_of_squares += sum_of_squares;
    }
}

/* Returns the sum of the squares of the events that an amount stands for, as if they were all of one size. */
static double square_of(const struct selected_window *selected, struct amount amount)
{
    double value = fabs((double)amount.value);

    if (selected->series->has_counts && amount.count > 0)
        return value * value / (double)amount.count;
    return value * (double)MAX(selected->factor > 1 ? selected->factor : selected->window->period_ns, 1);
}

/* Returns NO_ID if the arena fails. */
static uint32_t find_instance(struct part_reader *reader, const struct selected_window *selected)
{
    struct step_table *table = reader->table;
    const char *name = profile_string(reader->part, selected->series->instance);
    uint64_t key = string_table_add(&table->view.tree.strings, name);
    uint32_t id = table_intern(&table->arena, &table->instances, &key);

    if (id != NO_ID && !table->instances.items[id].points) {
        table->instances.items[id].name = string_table_get(&table->view.tree.strings, (uint32_t)key);
        table->instances.items[id].points =
            arena_array(&table->arena, step_plan_count(&table->plan), sizeof(struct exposed));
    }
    return table->arena.failure ? NO_ID : id;
}

static void add_exposure(struct part_reader *reader, const struct selected_window *selected, uint32_t instance,
                         size_t step, double exposure)
{
    struct exposure_key key = {selected->window->series, (uint32_t)step};
    uint32_t id = table_intern(&reader->table->view.scratch, &reader->series_exposures, &key);

    if (id != NO_ID) {
        reader->series_exposures.items[id].instance = instance;
        reader->series_exposures.items[id].exposure += exposure;
    }
}

/* A window in which nothing happened can be many steps long, and is shared out among them. */
static void observe_window(struct part_reader *reader, const struct selected_window *selected, uint32_t instance)
{
    const struct step_table *table = reader->table;
    struct time_range observed = selected->observed;

    if (table->is_gauge || !selected->window->idle) {
        add_exposure(reader, selected, instance, step_of(table, selected),
                     table->is_gauge ? 1 : (double)time_range_length_ms(observed) / SECOND_MS);
        return;
    }
    for (size_t step = step_plan_find(&table->plan, table->side, observed.from_ms + 1);
         step <= step_plan_find(&table->plan, table->side, observed.to_ms); step++) {
        struct time_range overlap =
            time_range_overlap(observed, step_plan_range(&table->plan, (struct stretch){step, step + 1}));
        add_exposure(reader, selected, instance, step, (double)time_range_length_ms(overlap) / SECOND_MS);
    }
}

/* The series of one instance differ in their labels, and are observed together. So it has the longest of their times.
 */
static void add_exposures(struct part_reader *reader)
{
    struct step_table *table = reader->table;
    TABLE(struct step_exposure) longest = {0};

    for (size_t i = 0; i < reader->series_exposures.count; i++) {
        const struct step_exposure *series = &reader->series_exposures.items[i];
        struct exposure_key key = {series->instance, series->key.step};
        uint32_t id = table_intern(&table->view.scratch, &longest, &key);
        if (id != NO_ID)
            longest.items[id].exposure = fmax(longest.items[id].exposure, series->exposure);
    }
    for (size_t i = 0; i < longest.count; i++) {
        const struct step_exposure *instance = &longest.items[i];
        table->instances.items[instance->key.owner].points[instance->key.step].exposure += instance->exposure;
        table->totals[instance->key.step].exposure += instance->exposure;
    }
}

static void add_window(struct part_reader *reader, const struct selected_window *selected, uint32_t instance)
{
    struct step_table *table = reader->table;
    size_t step = step_of(table, selected);

    observe_window(reader, selected, instance);
    table->instances.items[instance].points[step].amount += (double)selected->total.value;
    table->totals[step].amount += (double)selected->total.value;
    table->sum += (double)selected->total.value;
    table->is_thinned |= selected->window->is_thinned;
    for (size_t i = 0; i < selected->sample_count; i++) {
        const struct counted_sample *sample = &selected->samples[i];
        double square = square_of(selected, sample->amount);
        table->sum_of_squares += square;
        if (reader->counts_functions)
            function_counter_add(&reader->counter, sample->stack,
                                 (struct wide_amount){sample->amount.value, (int128_t)fmin(square, 0x1p100)});
        else if (sample->group)
            add_to_row(table, sample->group, MEASURE_CUMULATIVE, step, (double)sample->amount.value);
    }
}

static void end_step(struct part_reader *reader, size_t step)
{
    struct wide_function_sums sums;

    for (uint32_t frame; reader->counts_functions && function_counter_take(&reader->counter, &frame, &sums);)
        add_function(reader->table, frame, step, (double)sums.self.value, (double)sums.cumulative.value,
                     (double)sums.cumulative.count);
}

/* The stored totals of a sealed part stand for its samples. can_add() has made sure that they are of one step. */
static void add_function_totals(struct step_table *table, const struct profile *part)
{
    const struct walk *walk = &table->walk;

    if (part->depth != READ_FUNCTIONS || walk_weigh_function_totals(walk, part) == 0)
        return;
    for (size_t i = 0; i < part->function_totals.count; i++) {
        const struct function_total *total = &part->function_totals.items[i];
        const struct selected_window *selected = &walk->windows.items[walk->window_indexes[total->window]];
        struct amount self = wide_amount_divide(walk_convert_sum(walk, selected, total->sums.self, 1), 1);
        struct amount cumulative = wide_amount_divide(walk_convert_sum(walk, selected, total->sums.cumulative, 1), 1);
        add_function(table, view_function(&table->view, total->name), step_of(table, selected), (double)self.value,
                     (double)cumulative.value, square_of(selected, cumulative));
    }
}

static bool can_add(const struct walk *walk, const struct selected_window *a, const struct selected_window *b)
{
    const struct step_table *table = (const struct step_table *)walk;

    return step_of(table, a) == step_of(table, b);
}

static int compare_ends(const void *left, const void *right)
{
    const struct selected_window *a = *(const struct selected_window *const *)left;
    const struct selected_window *b = *(const struct selected_window *const *)right;

    return a->window->end_ms != b->window->end_ms ? COMPARE(a->window->end_ms, b->window->end_ms) : COMPARE(a, b);
}

static void add_part(struct walk *walk, const struct profile *part)
{
    struct step_table *table = (struct step_table *)walk;
    struct part_reader reader = {table, part, .counts_functions = walk->needs_stacks && part->depth == READ_SAMPLES};
    ARRAY(const struct selected_window *) windows = {0};
    /* For each series of the part, this is the index of its instance plus 1, or 0. */
    uint32_t *instances = arena_array(&table->view.scratch, part->series.count, sizeof *instances);

    for (size_t i = 0; i < walk->windows.count; i++)
        if (window_counts(table, &walk->windows.items[i]))
            array_add(&table->view.scratch, &windows, &walk->windows.items[i]);
    if (!windows.count || !instances ||
        (reader.counts_functions &&
         !function_counter_init(&reader.counter, &walk->stacks.tree, table->view.tree.frames.count)))
        return;
    qsort(windows.items, windows.count, sizeof(void *), compare_ends);
    for (size_t i = 0; i < windows.count; i++) {
        const struct selected_window *selected = windows.items[i];
        uint32_t *instance = &instances[selected->window->series];
        if (!*instance && !(*instance = find_instance(&reader, selected) + 1))
            return;
        add_window(&reader, selected, *instance - 1);
        if (i + 1 == windows.count || step_of(table, windows.items[i + 1]) != step_of(table, selected))
            end_step(&reader, step_of(table, selected));
    }
    add_exposures(&reader);
    add_function_totals(table, part);
}

/* Takes the kind and the unit from the first side that has samples, and checks that the other has the same. */
static bool settle_unit(struct step_table *table, const struct scope *scope, struct error *err)
{
    if (scope->kind == KIND_CUMULATIVE)
        return error_set(err, ERROR_INPUT, "it has only lifetime counters");
    if (table->unit && (strcmp(table->unit, scope->unit) != 0 || table->is_gauge != (scope->kind == KIND_GAUGE)))
        return error_set(err, ERROR_INPUT, "its base is of another kind, or in another unit");
    table->is_gauge = scope->kind == KIND_GAUGE;
    table->unit = arena_printf(&table->arena, "%s", scope->unit);
    return true;
}

static bool read_side(struct step_table *table, size_t side, struct error *err)
{
    struct dataset *dataset = table->source.datasets[side];
    struct selection *selection = &table->source.selections[side];
    struct scope scope;
    bool is_empty;

    selection->range = table->plan.sides[side].range;
    if (!time_range_length_ms(selection->range))
        return true;
    if (!resolve_selection(dataset, selection, &scope, &is_empty, err) ||
        (!is_empty && !settle_unit(table, &scope, err)))
        return false;
    /* A delta with no samples may still have been observed. */
    if (is_empty && (scope.kind != KIND_DELTA || table->is_gauge))
        return true;
    table->side = side;
    table->walk = walk_make(&scope, &table->view, add_part);
    table->walk.needs_stacks = !grouping_has_groups(&table->view.grouping);
    table->walk.can_add = can_add;
    /* A gauge's stored totals are weighted by time, and cannot stand for its snapshots. */
    if (table->walk.needs_stacks && !table->is_gauge && view_shows_whole_functions(&table->view) &&
        !table->source.view.function)
        table->walk.consumer.least_depth = READ_FUNCTIONS;

    bool ok = dataset_read(dataset, &scope, &table->walk.consumer, err);
    table->has_negative |= table->walk.has_negative;
    table->walk.scope = NULL;
    return ok;
}

bool step_table_read(struct step_table *table, const struct step_source *source, const struct step_plan *plan,
                     struct error *err)
{
    *table = (struct step_table){
        .arena.limit_bytes = source->datasets[SIDE_NOW]->arena.limit_bytes, .source = *source, .plan = *plan};
    table->totals = arena_array(&table->arena, step_plan_count(plan), sizeof *table->totals);
    return view_init(&table->view, &table->source.view, &table->arena, err) && read_side(table, SIDE_NOW, err) &&
           read_side(table, SIDE_BASE, err) && arena_check(&table->arena, err);
}

bool step_table_summarize(struct step_table *table, struct stretch stretch, struct scope *scope,
                          struct summary *summary, struct error *err)
{
    struct dataset *dataset = table->source.datasets[SIDE_NOW];
    struct selection *selection = &table->source.selections[SIDE_NOW];
    bool is_empty;

    selection->range = step_plan_range(&table->plan, stretch);
    if (!resolve_selection(dataset, selection, scope, &is_empty, err))
        return false;
    summary_init(summary, scope, &table->view, (struct tree_shape){OVERVIEW_MAX_NODES});
    if (!is_empty && !dataset_read(dataset, scope, &summary->walk.consumer, err))
        return false;
    walk_finish(&summary->walk);
    return summary_finish(summary, err);
}

void step_table_release(struct step_table *table)
{
    arena_release(&table->arena);
}

void step_table_points(const struct step_table *table, uint32_t row, enum measure_kind kind, bool as_share,
                       struct exposed *points)
{
    const float *amounts = row < table->rows.count ? table->rows.items[row].amounts[kind] : NULL;

    for (size_t i = 0; i < step_plan_count(&table->plan); i++) {
        struct exposed total = table->totals[i];
        points[i] =
            (struct exposed){amounts ? amounts[i] : 0, as_share && total.exposure > 0 ? total.amount : total.exposure};
        /* A float can be rounded to a little more than the total that it is a part of. */
        if (as_share)
            points[i].amount = fmin(points[i].amount, points[i].exposure);
    }
}

size_t step_table_count_instances(const struct step_table *table, struct stretch stretch)
{
    size_t count = 0;

    for (size_t i = 0; i < table->instances.count; i++)
        count += series_sum(table->instances.items[i].points, stretch).exposure > 0;
    return count;
}

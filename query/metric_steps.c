/* query/metric_steps.c: reads the metrics twice. The first time finds which processes have the metric and when, which
 * decides the steps. The second time adds the rows up. */
#include "query/metric_steps.h"

/* The scope */

struct surveyor {
    struct metric_reader reader;
    const struct metric_type *type;
    TABLE(uint64_t) processes; /* These are the indexes of those that have the metric. */
    struct time_range extent;
};

static void survey_row(struct metric_reader *reader, const struct metric_row *row)
{
    struct surveyor *surveyor = (struct surveyor *)reader;

    if (row->type != surveyor->type)
        return;
    (void)table_intern(reader->arena, &surveyor->processes, &(uint64_t){row->process});
    if (metric_row_touches(row, reader->selection->range))
        surveyor->extent = time_range_join(surveyor->extent, window_span(row->window));
}

bool metric_scope_resolve(struct dataset *dataset, const struct selection *selection, const struct metric_type *type,
                          struct scope *scope, bool *is_empty, struct error *err)
{
    struct surveyor surveyor = {
        {.selection = selection, .arena = &dataset->arena, .add_row = survey_row}, type, .extent = TIME_RANGE_NONE};
    struct string_table services;

    scope_init(scope, selection, type->name);
    scope->kind = type->is_reading ? KIND_GAUGE : KIND_DELTA;
    scope->unit = type->unit;
    scope->rate_is_cores = type->is_cpu_time;
    if (!string_table_init(&services, &dataset->arena))
        return arena_error(&dataset->arena, err);
    if (!metric_reader_read(&surveyor.reader, dataset, err))
        return false;
    scope->extent = surveyor.extent;
    for (size_t i = 0; i < surveyor.processes.count; i++) {
        const struct metered_process *process = &surveyor.reader.processes.items[surveyor.processes.items[i]];
        const struct time_range *span = coverage_after(&process->recorded, selection->range.from_ms);
        size_t known = services.strings.count;
        for (; span != coverage_end(&process->recorded) && span->from_ms < selection->range.to_ms; span++)
            scope->extent = time_range_join(scope->extent, time_range_overlap(*span, selection->range));
        if (string_table_add(&services, process->service) == known)
            scope_add_service(scope, process->service);
    }
    *is_empty = time_range_is_inverted(scope->extent);
    if (*is_empty)
        scope_add_note(scope, "%s comes from %s", type->name, type->source);
    return arena_check(&dataset->arena, err);
}

/* The steps */

/* The readings of one process in one step. Those before the range are all in the step that ends at TIME_MIN_MS. */
struct step_readings {
    struct step_key key; /* Its line is the index of the process. */
    int128_t sum;
    int64_t count, last_ms, last_value;
};

struct collected_process {
    bool has_metric;
    uint32_t group;
    struct coverage own; /* The metric's own rows cover these times. */
};

struct collector {
    struct metric_reader reader;
    struct steps *steps;
    const struct metric_type *type;
    ARRAY(struct collected_process) processes; /* It is indexed like those of the reader. */
    TABLE(struct step_readings) readings;
};

/* The first and the last of the steps that `span` reaches end at the two times of the result. */
static struct time_range ends_of_steps(const struct steps *steps, struct time_range span)
{
    return time_range_overlap((struct time_range){step_end_ms(steps, span.from_ms + 1), step_end_ms(steps, span.to_ms)},
                              steps->ends);
}

static void add_amount(struct steps *steps, const struct metric_row *row, uint32_t line)
{
    struct time_range span = metric_row_span(row);
    struct time_range ends = ends_of_steps(steps, span);

    if (window_ends_in(row->window, steps->walk->scope->selection->range))
        steps_share_out(steps, span, line, (struct amount){row->value});
    for (int64_t end_ms = ends.from_ms; end_ms <= ends.to_ms; end_ms += steps->step_ms) {
        struct step_sum *sum = steps_find_sum(steps, line, end_ms);
        if (sum)
            sum->rate += (double)row->value * SECOND_MS / (double)time_range_length_ms(span) *
                         (double)time_range_length_ms(time_range_overlap(span, step_range(steps, end_ms)));
    }
}

static void add_reading(struct collector *collector, const struct metric_row *row)
{
    struct time_range range = collector->reader.selection->range;
    int64_t time_ms = row->window->end_ms;
    struct step_key key = {row->process,
                           time_ms <= range.from_ms ? TIME_MIN_MS : step_end_ms(collector->steps, time_ms)};
    uint32_t id = time_ms <= range.to_ms ? table_intern(collector->reader.arena, &collector->readings, &key) : NO_ID;

    if (id == NO_ID)
        return;
    struct step_readings *readings = &collector->readings.items[id];
    readings->sum += row->value;
    if (!readings->count++ || time_ms >= readings->last_ms) {
        readings->last_ms = time_ms;
        readings->last_value = row->value;
    }
}

static void add_row(struct metric_reader *reader, const struct metric_row *row)
{
    struct collector *collector = (struct collector *)reader;
    struct view *view = collector->steps->walk->view;

    if (row->type != collector->type || (row->process >= collector->processes.count &&
                                         !array_extend(reader->arena, &collector->processes, row->process + 1)))
        return;
    struct collected_process *process = &collector->processes.items[row->process];
    if (!process->has_metric) {
        struct sample_keys keys;
        sample_keys_open(&keys, row->part, row->series, NULL, reader->arena);
        *process = (struct collected_process){true, grouping_find(&view->grouping, &keys, "")};
        sample_keys_close(&keys);
    }
    if (collector->type->has_no_holes)
        coverage_add(&process->own, reader->arena, window_span(row->window));
    if (collector->type->is_reading) {
        add_reading(collector, row);
        return;
    }
    add_amount(collector->steps, row, 0);
    if (process->group)
        add_amount(collector->steps, row, process->group);
}

/* Returns the times at which a process would have had the metric. */
static const struct coverage *watched_times(const struct collector *collector, size_t process)
{
    return collector->type->has_no_holes ? &collector->processes.items[process].own
                                         : &collector->reader.processes.items[process].recorded;
}

/* Adds the level of a process to each step for which it is known. */
static void add_levels(struct collector *collector, uint32_t process)
{
    struct steps *steps = collector->steps;
    uint32_t group = collector->processes.items[process].group;
    uint32_t latest = table_find(&collector->readings, (&(struct step_key){process, TIME_MIN_MS}));

    for (int64_t end_ms = steps->ends.from_ms; end_ms <= steps->ends.to_ms; end_ms += steps->step_ms) {
        uint32_t own = table_find(&collector->readings, (&(struct step_key){process, end_ms}));
        int64_t weight_ms =
            MAX(coverage_within_ms(watched_times(collector, process), step_range(steps, end_ms)), own != NO_ID);
        latest = own == NO_ID ? latest : own;
        if (latest == NO_ID || !weight_ms)
            continue;
        const struct step_readings *readings = &collector->readings.items[latest];
        int128_t level = own == NO_ID ? readings->last_value : divide_rounding(readings->sum, readings->count);
        for (size_t i = 0; i < (group ? 2 : 1); i++) {
            struct step_sum *sum = steps_find_sum(steps, i ? group : 0, end_ms);
            if (!sum)
                return;
            sum->value += level * weight_ms;
            sum->has_share = true;
        }
    }
}

/* Gives each step the time for which it was watched, and the walk its totals. */
static void finish(struct steps *steps, const struct coverage *watched)
{
    struct walk *walk = steps->walk;
    bool is_gauge = walk->scope->kind == KIND_GAUGE;

    for (int64_t end_ms = steps->ends.from_ms; end_ms <= steps->ends.to_ms; end_ms += steps->step_ms) {
        struct step_sum *sum = steps_find_sum(steps, 0, end_ms);
        if (!sum || (is_gauge && !sum->has_share))
            continue;
        sum->observed_ms = coverage_within_ms(watched, step_range(steps, end_ms));
        sum->weight_ms = MAX(sum->observed_ms, is_gauge);
        walk->sum.value += sum->value;
        walk->observation.observed_ms += sum->weight_ms;
    }
    walk->observation.extent = walk->scope->extent;
    walk->has_samples = walk->observation.observed_ms > 0;
    walk->total = wide_amount_divide(walk->sum, walk_divisor(walk));
}

bool metric_steps_collect(struct steps *steps, struct dataset *dataset, struct error *err)
{
    const struct scope *scope = steps->walk->scope;
    struct arena *arena = walk_arena(steps->walk);
    struct collector collector = {{.selection = scope->selection, .arena = arena, .add_row = add_row},
                                  steps,
                                  metric_type_find(scope->filter.event)};
    struct coverage watched = {0};

    if (!metric_reader_read(&collector.reader, dataset, err))
        return false;
    for (uint32_t i = 0; i < collector.processes.count; i++) {
        if (!collector.processes.items[i].has_metric)
            continue;
        coverage_merge(&collector.processes.items[i].own);
        for (size_t j = 0; j < watched_times(&collector, i)->spans.count; j++)
            coverage_add(&watched, arena, watched_times(&collector, i)->spans.items[j]);
        if (collector.type->is_reading)
            add_levels(&collector, i);
    }
    coverage_merge(&watched);
    finish(steps, &watched);
    return arena_check(arena, err);
}

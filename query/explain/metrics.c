/* query/explain/metrics.c: reads each metric of each process into steps, and searches them one by one. A pause stops
 * one process, and would be diluted in the mean of many. */
#include "query/explain/metrics.h"

#include <math.h>

#include "query/explain/yardsticks.h"
#include "query/metric_reader.h"

/* A reading varies by at least this fraction, however steady it has been. */
#define READING_VARIATION 0.1
/* A pause of this length is a finding if it is twice as long as any in the base. */
#define NOTABLE_PAUSE_MS SECOND_MS
/* A pause of this length always is one. */
#define GRAVE_PAUSE_MS (5 * SECOND_MS)

struct process_steps {
    struct exposed *points;    /* It has all the steps of one metric after those of another. */
    struct time_range *pauses; /* For each step, this is the longest pause that touches it. */
};

struct metric_table {
    struct metric_reader reader;
    struct arena arena;
    const struct step_plan *plan;
    size_t side;
    ARRAY(struct process_steps) processes; /* It is indexed like the reader's. */
    struct recording_settings settings;    /* These are about the range. */
};

static struct exposed *points_of(const struct metric_table *table, size_t process, const struct metric_type *type)
{
    return table->processes.items[process].points + (size_t)(type - metric_types) * step_plan_count(table->plan);
}

static bool add_processes(struct metric_table *table)
{
    size_t step_count = step_plan_count(table->plan);

    while (table->processes.count < table->reader.processes.count && !table->arena.failure) {
        struct process_steps steps = {arena_array(&table->arena, step_count * metric_type_count, sizeof *steps.points),
                                      arena_array(&table->arena, step_count, sizeof *steps.pauses)};
        array_add(&table->arena, &table->processes, steps);
    }
    return !table->arena.failure;
}

/* A pause is shared out among the steps that it covers, so that it is found where it began. */
static void spread_row(struct metric_table *table, const struct metric_row *row)
{
    struct time_range span = metric_row_span(row);

    for (size_t step = step_plan_find(table->plan, table->side, span.from_ms + 1);
         step <= step_plan_find(table->plan, table->side, span.to_ms); step++) {
        struct time_range *longest = &table->processes.items[row->process].pauses[step];
        int64_t overlap_ms = time_range_length_ms(
            time_range_overlap(span, step_plan_range(table->plan, (struct stretch){step, step + 1})));
        points_of(table, row->process, row->type)[step].amount +=
            (double)row->value * (double)overlap_ms / (double)time_range_length_ms(span);
        if (overlap_ms && metric_is_long_pause(row->type, row->window, row->value) &&
            time_range_length_ms(span) > time_range_length_ms(*longest))
            *longest = (struct time_range){span.from_ms, span.from_ms + row->value / NS_PER_MS};
    }
}

static void add_row(struct metric_reader *reader, const struct metric_row *row)
{
    struct metric_table *table = (struct metric_table *)reader;
    struct time_range range = reader->selection->range;

    if (!metric_row_touches(row, range) || !add_processes(table))
        return;
    if (!row->type) {
        if (table->side == SIDE_NOW && series_is_settings(row->part, row->series))
            recording_settings_add(&table->settings, profile_string(row->part, row->series->event));
    } else if (!row->type->is_reading && !row->type->has_no_holes) {
        spread_row(table, row);
    } else if (window_ends_in(row->window, range)) {
        struct exposed *point =
            points_of(table, row->process, row->type) + step_plan_find(table->plan, table->side, row->window->end_ms);
        double seconds = (double)time_range_length_ms(metric_row_span(row)) / SECOND_MS;
        point->amount += (double)row->value;
        point->exposure += row->type->is_reading ? 1 : seconds;
    }
}

static void finish_side(struct metric_table *table)
{
    struct stretch steps = step_plan_side(table->plan, table->side);

    for (size_t process = 0; process < table->processes.count; process++) {
        const struct coverage *recorded = &table->reader.processes.items[process].recorded;
        for (const struct metric_type *type = metric_types; type < metric_types + metric_type_count; type++) {
            for (size_t step = steps.first; step < steps.end; step++) {
                struct exposed *point = &points_of(table, process, type)[step];
                struct time_range range = step_plan_range(table->plan, (struct stretch){step, step + 1});
                /* Readings come more often when the heap is full, so each step counts once. */
                if (type->is_reading && point->exposure > 0)
                    *point = (struct exposed){exposed_rate(*point), 1};
                else if (!type->is_reading && !type->has_no_holes)
                    point->exposure = (double)coverage_within_ms(recorded, range) / SECOND_MS;
            }
        }
    }
}

/* The caller releases the table's arena. */
static bool read_table(struct metric_table *table, struct step_source source, const struct step_plan *plan,
                       struct error *err)
{
    *table = (struct metric_table){{.arena = &table->arena, .add_row = add_row},
                                   {.limit_bytes = source.datasets[SIDE_NOW]->arena.limit_bytes},
                                   plan};
    for (; table->side < SIDE_COUNT; table->side++) {
        struct selection *selection = &source.selections[table->side];
        selection->range = plan->sides[table->side].range;
        if (!time_range_length_ms(selection->range))
            continue;
        for (size_t i = 0; i < table->reader.processes.count; i++) /* The two sides may be of the same time. */
            table->reader.processes.items[i].recorded = (struct coverage){0};
        table->reader.selection = selection;
        bool ok = metric_reader_read(&table->reader, source.datasets[table->side], err);
        table->reader.selection = NULL;
        if (!ok)
            return false;
        if (add_processes(table))
            finish_side(table);
    }
    return arena_check(&table->arena, err);
}

/* Adds the steps of all processes, or of those of one instance, to `sums`. */
static void add_up_processes(const struct metric_table *table, const struct metric_type *type, const char *instance,
                             struct stretch steps, struct exposed *sums)
{
    for (size_t process = 0; process < table->processes.count; process++) {
        if (instance && strcmp(table->reader.processes.items[process].instance, instance) != 0)
            continue;
        const struct exposed *points = points_of(table, process, type);
        for (size_t step = steps.first; step < steps.end; step++)
            sums[step] =
                (struct exposed){sums[step].amount + points[step].amount, sums[step].exposure + points[step].exposure};
    }
}

static struct time_range longest_pause(const struct process_steps *process, struct stretch steps)
{
    struct time_range longest = {0};

    for (size_t step = steps.first; step < steps.end; step++)
        if (time_range_length_ms(process->pauses[step]) > time_range_length_ms(longest))
            longest = process->pauses[step];
    return longest;
}

/* One long pause needs no statistics. If there is such a pause, this gives the contrast of its steps. */
static bool find_long_pause(const struct metric_table *table, size_t process, const struct series_view *series,
                            struct contrast *contrast)
{
    struct time_range pause = longest_pause(&table->processes.items[process], series->range);
    int64_t usual_ms = time_range_length_ms(longest_pause(&table->processes.items[process], series->base));
    struct stretch stretch = {step_plan_find(table->plan, SIDE_NOW, pause.from_ms + 1),
                              step_plan_find(table->plan, SIDE_NOW, pause.to_ms) + 1};

    if (time_range_length_ms(pause) < MIN(MAX(NOTABLE_PAUSE_MS, 2 * usual_ms), GRAVE_PAUSE_MS))
        return false;
    if (!series_contrast(series, stretch, contrast))
        *contrast = (struct contrast){stretch, .found = series_sum(series->points, stretch)};
    return contrast->found.exposure > 0;
}

/* Sets `expected` to the rate or the level that the load would explain. */
static bool find_rise(const struct inquiry *inquiry, const struct subject *subject, const struct metric_type *type,
                      const struct series_view *series, struct contrast *contrast, double *expected)
{
    if (!series_find_change(series, 1, contrast))
        return false;
    /* More load means more CPU time, and more garbage to collect. */
    *expected =
        (type->is_reading ? 1 : subject_load(subject, inquiry, contrast->stretch)) * exposed_rate(contrast->usual);
    if (type->is_cpu_time) /* CPU time that the samples account for is reported by function instead. */
        *expected = fmax(*expected, exposed_rate(series_sum(subject->cpu, contrast->stretch)));
    return yardstick_is_met(yardstick_find(type->name, type->unit, type->is_reading), *expected,
                            exposed_rate(contrast->found), 0) &&
           contrast_is_significant(contrast);
}

/* A process that the base does not have is compared with those that it has. `points` has room for all steps. */
static bool search_process(struct inquiry *inquiry, const struct subject *subject, const struct metric_table *table,
                           size_t process, const struct metric_type *type, struct exposed *points,
                           struct finding *finding)
{
    const struct yardstick *yardstick = yardstick_find(type->name, type->unit, type->is_reading);
    struct stretch base = step_plan_side(table->plan, SIDE_BASE), range = step_plan_side(table->plan, SIDE_NOW);
    bool is_pauses = strcmp(type->name, METRIC_GC_PAUSE) == 0;
    struct contrast contrast;
    double expected;

    memcpy(points, points_of(table, process, type), step_plan_count(table->plan) * sizeof *points);
    if (series_sum(points, base).exposure == 0)
        add_up_processes(table, type, NULL, base, points);

    struct series_view series = inquiry_series(inquiry, points);
    series.sample_size = yardstick->sample_size;
    if (type->is_reading)
        series.sample_size = READING_VARIATION * READING_VARIATION * exposed_rate(series_sum(points, range));
    if (!yardstick->name)
        return false;
    if (!find_rise(inquiry, subject, type, &series, &contrast, &expected)) {
        if (!is_pauses || !find_long_pause(table, process, &series, &contrast))
            return false;
        expected = 0;
    }
    *finding = inquiry_finding(inquiry, &series, &contrast);
    finding->instance = arena_printf(inquiry->arena, "%s", table->reader.processes.items[process].instance);
    finding->is_level = type->is_reading;
    finding->weight = yardstick_cores(yardstick, finding->found - expected, 0) * finding_seconds(finding, inquiry);
    if (is_pauses)
        finding->longest_pause = longest_pause(&table->processes.items[process], contrast.stretch);
    return true;
}

/* One finding stands for all processes. It has the figures of the worst, and the weight of all. */
static void search_metric(struct inquiry *inquiry, const struct subject *subject, const struct metric_table *table,
                          const struct metric_type *type, struct exposed *points)
{
    struct finding worst = {0}, finding;
    size_t instance_count = 0, affected_count = 0;
    double weight = 0;

    for (size_t process = 0; process < table->processes.count; process++) {
        if (series_sum(points_of(table, process, type), step_plan_side(table->plan, SIDE_NOW)).exposure == 0)
            continue;
        instance_count++;
        inquiry->compared_count++;
        if (!search_process(inquiry, subject, table, process, type, points, &finding))
            continue;
        affected_count++;
        weight += finding.weight;
        if (finding.weight > worst.weight)
            worst = finding;
    }
    if (!affected_count)
        return;
    worst.kind = FINDING_METRIC;
    worst.service = subject->name;
    worst.instance_count = instance_count;
    worst.affected_count = affected_count;
    worst.event = type->name;
    worst.unit = type->unit;
    worst.weight = weight;
    array_add(inquiry->arena, &inquiry->findings, worst);
}

static void note_settings(struct inquiry *inquiry, const struct subject *subject,
                          const struct recording_settings *settings)
{
    const char *left_out = recording_settings_describe(settings, NULL, inquiry->arena);

    if (settings->samples_thread_time)
        inquiry_add_blind_spot(inquiry, subject->name,
                               "The JDK's sampler misses native code and the JVM's own threads.");
    if (left_out)
        inquiry_add_blind_spot(inquiry, subject->name, left_out);
    for (size_t i = 0; i < inquiry->findings.count; i++) {
        struct finding *finding = &inquiry->findings.items[i];
        if (finding->service == subject->name && finding->event && strcmp(finding->event, EVENT_CPU) == 0)
            finding->is_thread_time = settings->samples_thread_time;
    }
}

bool search_metrics(struct inquiry *inquiry, const struct subject *subject, struct error *err)
{
    const char *wanted = inquiry->source.selections[SIDE_NOW].event;
    struct metric_table table;
    bool ok = read_table(&table, inquiry_source(inquiry, subject->name, NULL), &inquiry->plan, err);
    struct exposed *points = arena_array(&table.arena, step_plan_count(&inquiry->plan), sizeof *points);

    ok = ok && arena_check(&table.arena, err);
    for (size_t i = 0; ok && i < metric_type_count; i++)
        if (!wanted || event_list_has(wanted, metric_types[i].name))
            search_metric(inquiry, subject, &table, &metric_types[i], points);
    if (ok)
        note_settings(inquiry, subject, &table.settings);
    arena_release(&table.arena);
    return ok;
}

bool metric_points_read(const struct inquiry *inquiry, const struct finding *finding, const struct step_plan *plan,
                        struct exposed *points, struct error *err)
{
    struct metric_table table;
    bool ok = read_table(&table, inquiry_source(inquiry, finding->service, NULL), plan, err);

    memset(points, 0, step_plan_count(plan) * sizeof *points);
    if (ok)
        add_up_processes(&table, metric_type_find(finding->event), finding->instance, step_plan_side(plan, SIDE_NOW),
                         points);
    arena_release(&table.arena);
    return ok;
}

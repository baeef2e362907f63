/* query/process_facts.c: adds up the metrics of the processes that the scope has data of. If it has none, as in a range
 * that lies wholly within a pause, all processes of the selection count. */
#include "query/process_facts.h"

#include <stdlib.h>

#include "query/observation.h"

struct process_sums {
    bool has_process_cpu, has_gc_cpu;
    struct measured_time process_cpu, gc_cpu;
    double sampled_ns;
};

struct fact_finder {
    struct metric_reader reader;
    struct process_facts *facts;
    TABLE(uint64_t) wanted;          /* These are the keys of the scope's processes. */
    ARRAY(struct process_sums) sums; /* It is indexed like the reader's processes. */
    struct coverage measured;        /* The CPU time of some process was measured at these times. */
    struct string_table settings;    /* These are the names of the series of settings that have been added. */
};

static int compare_longest_first(const void *left, const void *right)
{
    const struct pause *a = left, *b = right;

    return a->length_ns != b->length_ns ? COMPARE(b->length_ns, a->length_ns)
                                        : COMPARE(a->span.from_ms, b->span.from_ms);
}

static void keep_longest_pauses(struct process_facts *facts)
{
    if (facts->long_pauses.count)
        qsort(facts->long_pauses.items, facts->long_pauses.count, sizeof(struct pause), compare_longest_first);
    facts->long_pauses.count = MIN(facts->long_pauses.count, FACTS_MAX_PAUSES);
}

/* Returns the part of a row's value that falls in the range, as if it were spread evenly over the row's time. */
static int64_t part_in_range(const struct fact_finder *finder, const struct metric_row *row)
{
    struct time_range span = metric_row_span(row);
    int64_t overlap_ms = time_range_length_ms(time_range_overlap(span, finder->reader.selection->range));

    return (int64_t)((int128_t)row->value * overlap_ms / MAX(time_range_length_ms(span), 1));
}

static void add_pause(struct fact_finder *finder, const struct metric_row *row)
{
    const struct metered_process *process = &finder->reader.processes.items[row->process];
    struct process_facts *facts = finder->facts;

    facts->pause_count++;
    facts->paused_ns = add_saturating(facts->paused_ns, part_in_range(finder, row));
    if (!metric_is_long_pause(row->type, row->window, row->value))
        return;
    if (facts->long_pauses.count == (size_t)2 * FACTS_MAX_PAUSES)
        keep_longest_pauses(facts);
    array_add(finder->reader.arena, &facts->long_pauses,
              (struct pause){window_span(row->window), row->value, process->service, process->instance});
}

/* A sample can end a moment outside the time that its recording says it covers. */
static void add_settings(struct fact_finder *finder, const struct metric_row *row)
{
    struct time_range range = time_range_widened(finder->reader.selection->range, SECOND_MS);
    const char *name = profile_string(row->part, row->series->event);
    size_t known = finder->settings.strings.count;

    if (time_range_length_ms(time_range_overlap(window_span(row->window), range)) &&
        string_table_add(&finder->settings, name) == known)
        recording_settings_add(&finder->facts->settings, name);
}

static void add_samples(const struct metric_row *row, struct process_sums *sums)
{
    int64_t scale_ns = profile_window_scale_ns(row->part, (size_t)(row->window - row->part->windows.items));
    bool is_time = strcmp(profile_string(row->part, row->series->unit), UNIT_NS) == 0;

    sums->sampled_ns += (double)row->value * (double)(is_time ? 1 : scale_ns);
}

static void measured_time_add(struct measured_time *sum, struct measured_time added)
{
    sum->in_rows_ns = add_saturating(sum->in_rows_ns, added.in_rows_ns);
    sum->in_range_ns = add_saturating(sum->in_range_ns, added.in_range_ns);
}

static void add_metric(struct fact_finder *finder, const struct metric_row *row, struct process_sums *sums)
{
    struct time_range range = finder->reader.selection->range;
    struct measured_time time = {window_ends_in(row->window, range) ? row->value : 0, part_in_range(finder, row)};

    if (strcmp(row->type->name, METRIC_GC_PAUSE) == 0) {
        add_pause(finder, row);
    } else if (strcmp(row->type->name, METRIC_PROCESS_CPU) == 0) {
        sums->has_process_cpu = true;
        measured_time_add(&sums->process_cpu, time);
        coverage_add(&finder->measured, finder->reader.arena, time_range_overlap(window_span(row->window), range));
    } else if (strcmp(row->type->name, METRIC_GC_CPU) == 0) {
        sums->has_gc_cpu = true;
        measured_time_add(&sums->gc_cpu, time);
    }
}

static bool is_wanted(const struct fact_finder *finder, size_t process)
{
    return !finder->wanted.count || table_find(&finder->wanted, &finder->reader.processes.items[process].key) != NO_ID;
}

static void add_row(struct metric_reader *reader, const struct metric_row *row)
{
    struct fact_finder *finder = (struct fact_finder *)reader;

    if (!is_wanted(finder, row->process) ||
        (row->process >= finder->sums.count && !array_extend(reader->arena, &finder->sums, row->process + 1)))
        return;
    if (row->series->kind != KIND_METRIC && window_ends_in(row->window, reader->selection->range))
        add_samples(row, &finder->sums.items[row->process]);
    else if (row->type && metric_row_touches(row, reader->selection->range))
        add_metric(finder, row, &finder->sums.items[row->process]);
    else if (!row->type && series_is_settings(row->part, row->series))
        add_settings(finder, row);
}

static void list_wanted(struct fact_finder *finder, const struct scope *scope)
{
    for (size_t i = 0; scope->catalog && i < scope->catalog->series.count; i++) {
        const struct series *series = &scope->catalog->series.items[i];
        uint64_t key = observation_labelled_key(scope->catalog, series);
        if (scope->filter.includes(&scope->filter, scope->catalog, series))
            (void)table_intern(finder->reader.arena, &finder->wanted, &key);
    }
}

static void add_up_processes(struct fact_finder *finder)
{
    struct process_facts *facts = finder->facts;
    size_t measured_count = 0;

    for (size_t i = 0; i < finder->sums.count; i++) {
        const struct process_sums *sums = &finder->sums.items[i];
        if (is_wanted(finder, i))
            facts->recorded_ms +=
                coverage_within_ms(&finder->reader.processes.items[i].recorded, finder->reader.selection->range);
        if (!sums->has_process_cpu)
            continue;
        measured_count++;
        facts->has_gc_cpu |= sums->has_gc_cpu;
        measured_time_add(&facts->process_cpu, sums->process_cpu);
        measured_time_add(&facts->gc_cpu, sums->gc_cpu);
        facts->sampled_ns += sums->sampled_ns;
    }
    facts->has_process_cpu = measured_count > 0;
    facts->lacks_processes = measured_count < finder->wanted.count;
    facts->cores =
        (double)facts->process_cpu.in_range_ns / NS_PER_MS / (double)MAX(coverage_merge(&finder->measured), 1);
}

const struct process_facts *process_facts_read(struct dataset *dataset, const struct scope *scope, struct error *err)
{
    bool is_cpu = strcmp(scope->filter.event, EVENT_CPU) == 0;
    struct fact_finder finder = {
        {.selection = scope->selection,
         .events = is_cpu ? &scope->filter : NULL,
         .arena = &dataset->arena,
         .add_row = add_row},
        arena_array(&dataset->arena, 1, sizeof *finder.facts),
    };

    string_table_init(&finder.settings, &dataset->arena);
    list_wanted(&finder, scope);
    if (!arena_check(&dataset->arena, err) || !metric_reader_read(&finder.reader, dataset, err))
        return NULL;
    add_up_processes(&finder);
    keep_longest_pauses(finder.facts);
    finder.facts->is_thread_time = is_cpu && finder.facts->settings.samples_thread_time;
    return finder.facts;
}

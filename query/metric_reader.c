/* query/metric_reader.c: turns the total of each window into a row, and reads no samples. If a service has no metrics,
 * no segment is read at all. */
#include "query/metric_reader.h"

#include "query/observation.h"

static bool includes(const struct series_filter *filter, const struct profile *profile, const struct series *series)
{
    const struct metric_reader *reader = CONTAINER_OF(filter, struct metric_reader, filter);

    if (series->kind == KIND_METRIC)
        return selection_has_origin(reader->selection, profile, series);
    return reader->events && reader->events->includes(reader->events, profile, series);
}

/* Returns a row with the members that depend only on its series. Its process is NO_ID if it is not wanted. */
static struct metric_row describe_series(struct metric_reader *reader, const struct profile *part,
                                         const struct series *series)
{
    uint64_t key = observation_labelled_key(part, series);
    size_t known = reader->processes.count;
    uint32_t id =
        includes(&reader->filter, part, series) ? table_intern(reader->arena, &reader->processes, &key) : NO_ID;

    if (id == known) {
        reader->processes.items[id].service = arena_printf(reader->arena, "%s", profile_string(part, series->service));
        reader->processes.items[id].instance =
            arena_printf(reader->arena, "%s", profile_string(part, series->instance));
    }
    return (struct metric_row){part, series, metric_type_of(part, series), id};
}

static bool read_part(struct consumer *consumer, const struct profile *part, struct error *err)
{
    struct metric_reader *reader = (struct metric_reader *)consumer;
    struct time_range reach = time_range_widened(reader->selection->range, METRIC_MARGIN_MS);
    struct arena scratch = {0};
    struct metric_row *by_series = arena_array(&scratch, part->series.count, sizeof *by_series);

    for (size_t i = 0; by_series && i < part->series.count; i++)
        by_series[i] = describe_series(reader, part, &part->series.items[i]);
    for (size_t i = 0, next = 0; by_series && i < part->windows.count; i++) {
        struct metric_row row = by_series[part->windows.items[i].series];
        row.window = &part->windows.items[i];
        for (size_t end = profile_window_end(part, i, next); next < end; next++)
            row.value = add_saturating(row.value, part->samples.items[next].value);
        if (row.process == NO_ID || row.window->idle || !window_ends_in(row.window, reach))
            continue;
        if (row.series->kind == KIND_METRIC && (!row.type || row.type->has_no_holes))
            coverage_add(&reader->processes.items[row.process].recorded, reader->arena, window_span(row.window));
        reader->add_row(reader, &row);
    }
    bool ok = arena_check(&scratch, err) && arena_check(reader->arena, err);
    arena_release(&scratch);
    return ok;
}

bool metric_reader_read(struct metric_reader *reader, struct dataset *dataset, struct error *err)
{
    const char *service = selection_service(reader->selection);
    struct segment_request request = {READ_TOTALS, time_range_widened(reader->selection->range, METRIC_MARGIN_MS),
                                      &reader->filter, USUAL_PART_SAMPLES};
    bool has_metrics = true;

    reader->consumer = (struct consumer){read_part, READ_TOTALS};
    reader->filter = (struct series_filter){.service = service, .includes = includes};
    if (dataset->reader && !reader_has_metrics(dataset->reader, service, &has_metrics, err))
        return false;
    if (has_metrics && !(dataset->reader ? reader_read(dataset->reader, &request, &reader->consumer, err)
                                         : read_part(&reader->consumer, &dataset->files, err)))
        return false;
    for (size_t i = 0; i < reader->processes.count; i++)
        coverage_merge(&reader->processes.items[i].recorded);
    return selector_check(reader->selection->selector, err);
}

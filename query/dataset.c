/* query/dataset.c: puts files and databases behind one interface.
 *
 * Files go through the same pipeline as an import, with a store in memory that only detects repeats. What comes out is
 * merged into one profile, which is both the catalog and the only part. A database is read one segment at a time, and
 * each segment is a part. */
#include "query/dataset.h"

#include "core/log.h"
#include "core/text.h"
#include "core/threads.h"
#include "decoders/pprof/events.h"
#include "ingest/import.h"
#include "query/gauge_files.h"

bool dataset_open_database(struct dataset *dataset, const char *path, const struct reader_limits *limits,
                           struct error *err)
{
    ASSERT_MAY_BLOCK();
    *dataset = (struct dataset){.reader = reader_open(path, limits, err),
                                .path = path,
                                .arena.limit_bytes = limits->memory_bytes,
                                .answer_arena.limit_bytes = limits->memory_bytes};
    return dataset->reader;
}

static bool collect(struct consumer *consumer, const struct profile *part, struct error *err)
{
    return profile_merge(&((struct dataset *)consumer)->files, part, err);
}

bool dataset_open_files(struct dataset *dataset, struct string_list paths, const struct decode_options *options,
                        struct command_symbolizer *symbolizer, struct error *err)
{
    struct pipeline pipeline = {
        .consumer = &dataset->collector, .has_one_file = paths.count == 1, .job_bytes = INTERACTIVE_JOB_BYTES};
    struct import import = {.symbolizer = symbolizer};
    ARRAY(struct merged_file) merged = {0};
    bool ok = true;

    ASSERT_MAY_BLOCK();
    *dataset = (struct dataset){.collector = {collect}};
    if (!profile_init(&dataset->files, &dataset->arena, NULL, err))
        return false;
    writer_open_in_memory(&pipeline.writer);
    feed_init(&import.feed, &pipeline, &dataset->files.origin, options, NULL);
    for (size_t i = 0; ok && i < paths.count; i++) {
        ok = import_file(&import, paths.items[i], err);
        array_add(&dataset->arena, &merged, (struct merged_file){dataset->files.windows.count, import.states_time});
    }
    log_progress_end();
    import_release(&import);
    writer_close(&pipeline.writer);
    if (ok)
        gauge_files_place(&dataset->files, merged.items, merged.count);
    return ok && arena_check(&dataset->arena, err);
}

void dataset_close(struct dataset *dataset)
{
    reader_close(dataset->reader);
    arena_release(&dataset->answer_arena);
    arena_release(&dataset->arena);
    *dataset = (struct dataset){0};
}

const struct profile *dataset_catalog(struct dataset *dataset, struct time_range range, const char *service,
                                      struct error *err)
{
    if (!dataset->reader)
        return &dataset->files;
    for (size_t i = 0; i < dataset->catalogs.count; i++) {
        const struct known_catalog *known = &dataset->catalogs.items[i];
        if (known->range.from_ms == range.from_ms && known->range.to_ms == range.to_ms && known->service == service)
            return known->catalog;
    }

    struct profile *catalog = arena_array(&dataset->arena, 1, sizeof *catalog);
    if (!arena_check(&dataset->arena, err) || !profile_init(catalog, &dataset->arena, NULL, err) ||
        !reader_catalog(dataset->reader, range, service, catalog, err))
        return NULL;
    array_add(&dataset->arena, &dataset->catalogs, (struct known_catalog){range, service, catalog});
    return catalog;
}

/* Finds a sample type by its name or number. If there is none, it returns NULL, and `known` lists the names. */
static const struct column *find_column(const struct profile *files, const char *sample_index, char *known,
                                        size_t known_size)
{
    struct error ignored;
    int64_t number = -1;

    text_parse_integer(sample_index, 0, INT32_MAX, &number, &ignored);
    for (size_t i = 0; i < files->columns.count; i++) {
        const char *name = profile_string(files, files->columns.items[i].name);
        if (number == (int64_t)i || strcmp(name, sample_index) == 0)
            return &files->columns.items[i];
        text_join(known, known_size, ", ", name);
    }
    return NULL;
}

bool dataset_choose_column(const struct dataset *dataset, const char *sample_index, struct selection *selection,
                           struct error *err)
{
    char known[256] = "";
    const struct column *column = find_column(&dataset->files, sample_index, known, sizeof known);
    const char *event = pprof_event_of_sample_type(sample_index, &selection->use_counts);

    if (column) {
        event = profile_string(&dataset->files, column->event);
        selection->use_counts = column->is_count;
    } else if (*known) {
        return error_set(err, ERROR_INPUT, "there is no sample type \"%s\"; from 0, they are %s", sample_index, known);
    } else if (strspn(sample_index, "0123456789") == strlen(sample_index)) {
        return error_set(err, ERROR_INPUT,
                         "only pprof files number their sample types; give a name such as alloc_objects");
    } else if (strcmp(sample_index, "samples") == 0) { /* Every event has samples, so this names none. */
        event = NULL;
    } else if (!event) {
        event = sample_index;
    }
    /* Several events can share a sample type, so an event that the user named takes precedence. */
    if (!selection->event)
        selection->event = event;
    return true;
}

/* It symbolizes each part of a database, and passes it on. */
struct symbolizing_consumer {
    struct consumer consumer;
    struct command_symbolizer *symbolizer;
    struct consumer *next;
};

static bool symbolize_part(struct consumer *consumer, const struct profile *part, struct error *err)
{
    struct symbolizing_consumer *symbolizing = (struct symbolizing_consumer *)consumer;
    struct arena arena = {0};

    symbolizing->next->horizon_ms = consumer->horizon_ms;
    bool ok = command_symbolizer_apply(symbolizing->symbolizer, &part, 0, &arena, NULL, err) &&
              symbolizing->next->consume(symbolizing->next, part, err);

    arena_release(&arena);
    return ok;
}

bool dataset_read(struct dataset *dataset, const struct scope *scope, struct consumer *consumer, struct error *err)
{
    struct symbolizing_consumer symbolizing = {{symbolize_part}, dataset->symbolizer, consumer};
    bool needs_symbols = dataset->symbolizer && consumer->least_depth != READ_TOTALS;
    struct segment_request request = {needs_symbols ? READ_SAMPLES : consumer->least_depth,
                                      scope->reach,
                                      &scope->filter,
                                      USUAL_PART_SAMPLES,
                                      .consumer = consumer,
                                      .ids = scope->ids.values.count ? &scope->ids : NULL};
    bool ok = dataset->reader
                  ? reader_read(dataset->reader, &request, needs_symbols ? &symbolizing.consumer : consumer, err)
                  : consumer->consume(consumer, &dataset->files, err);

    return ok && selector_check(scope->selection->selector, err);
}

static bool gap_concerns_scope(const struct gap *gap, const void *context)
{
    const struct scope *scope = context;
    const char *event = scope->filter.event, *service = selection_service(scope->selection);
    /* One scrape gives both the heap and the allocations, and its failure is recorded under the heap. */
    bool is_heap_for_alloc = event && gap->event && strcmp(gap->event, EVENT_HEAP) == 0 &&
                             event_list_has(event, EVENT_ALLOC) && strcmp(gap->reason, GAP_DIFFERENCED_GAUGE) != 0;

    return (!event || !gap->event || event_list_has(event, gap->event) || is_heap_for_alloc) &&
           (!service || !*gap->service || strcmp(gap->service, service) == 0) &&
           (!*gap->instance ||
            selector_matches(scope->selection->selector, &(struct origin){gap->service, gap->instance, NULL}));
}

bool dataset_gaps(struct dataset *dataset, const struct scope *scope, size_t limit, gap_array *gaps, struct error *err)
{
    struct gap_request request = {scope->selection->range, limit, gap_concerns_scope, scope};

    *gaps = (gap_array){0};
    return !dataset->reader || reader_gaps(dataset->reader, &request, &dataset->arena, gaps, err);
}

/* cli/inspect.c: `stackwell inspect FILE...` says what a file is and what would be collected from it, and stores
 * nothing.
 *
 * It decodes the file with the default options, and prints the total and the attributes of each event. For a recording
 * it also lists the chunks, the metrics and every JFR type that has events. For a snapshot it lists the time and the
 * sample types, and for OTLP the time and the services. */
#include <inttypes.h>
#include <stdlib.h>

#include "cli/commands.h"
#include "core/log.h"
#include "core/metrics.h"
#include "core/text.h"
#include "core/times.h"
#include "decoders/jfr/chunk.h"
#include "ingest/content.h"
#include "ingest/pipeline.h"

#define MAX_LISTED_CHUNKS 20
#define NO_TIME "not stated, or not plausible; the file's mtime stands in"

struct event_key {
    uint32_t event, unit;
};

struct event_total {
    struct event_key key;
    enum kind kind;
    int64_t count, value, period_ns; /* The period is -1 if it varies between windows. */
    int64_t latest_ms; /* A gauge's `count` and `value` are those of its latest snapshot, which has this time. */
    json_t *keys;      /* Its members are the keys of the event's attributes. */
};

struct metric_total {
    uint64_t index; /* It is a place in metric_types[]. */
    int64_t rows, sum, highest;
};

/* The number of events of one JFR type, in all chunks. */
struct type_total {
    uint64_t name; /* It is an id in `strings`, widened because it is the key of a table. */
    int64_t count;
    bool gives_metric;
    uint32_t fields; /* It is the id in `strings` of a list of the fields that can be asked for. */
    uint32_t event;  /* It is the id in `strings` of the event that the type is collected as by default, or 0. */
};

/* The totals of one file. They outlive the profiles of its chunks, so they have their own copy of each string. */
struct inspection {
    struct arena arena;
    struct string_table strings;
    TABLE(struct event_total) events;
    TABLE(struct type_total) types;
    TABLE(struct metric_total) metrics;
    struct recording_settings settings;
    int64_t incomplete_events;
};

/* Threads are kept, because only then does a lock have the attribute that names its owner. */
static const struct decode_options default_options = {.split_threads = true};

static void add_metric(struct inspection *inspection, const struct metric_type *type, int64_t value)
{
    uint32_t id = table_intern(&inspection->arena, &inspection->metrics, &(uint64_t){(uint64_t)(type - metric_types)});

    if (id == NO_ID)
        return;
    struct metric_total *total = &inspection->metrics.items[id];
    *total = (struct metric_total){total->index, total->rows + 1, add_saturating(total->sum, value),
                                   MAX(total->highest, value)};
}

static void add_keys(struct event_total *total, const char *attributes)
{
    json_t *set = labels_parse(attributes);

    if (!total->keys)
        total->keys = json_object();
    json_object_update_missing(total->keys, set);
    json_decref(set);
}

static void add_window(struct inspection *inspection, const struct profile *profile, const struct window *window,
                       const struct sample *samples, size_t count)
{
    const struct series *series = &profile->series.items[window->series];
    struct event_key key = {string_table_add(&inspection->strings, profile_string(profile, series->event)),
                            string_table_add(&inspection->strings, profile_string(profile, series->unit))};
    size_t known = inspection->events.count;
    uint32_t id = table_intern(&inspection->arena, &inspection->events, &key);

    if (id == NO_ID)
        return;
    struct event_total *total = &inspection->events.items[id];
    total->kind = series->kind;
    total->period_ns = id == known || total->period_ns == window->period_ns ? window->period_ns : -1;
    if (series->kind == KIND_GAUGE && window->end_ms != total->latest_ms)
        total->count = total->value = 0;
    total->latest_ms = window->end_ms;
    for (size_t i = 0; i < count; i++) {
        total->count = add_saturating(total->count, samples[i].count);
        total->value = add_saturating(total->value, samples[i].value);
        if (samples[i].attributes && (!i || samples[i].attributes != samples[i - 1].attributes))
            add_keys(total, profile_string(profile, samples[i].attributes));
    }
}

static void add_events(struct inspection *inspection, const struct profile *profile)
{
    for (size_t i = 0, first = 0, end; i < profile->windows.count; i++, first = end) {
        const struct series *series = profile_window_series(profile, i);
        const struct metric_type *metric = metric_type_of(profile, series);
        end = profile_window_end(profile, i, first);
        const struct sample *samples = end > first ? &profile->samples.items[first] : NULL;
        if (metric)
            add_metric(inspection, metric, samples ? samples->value : 0);
        else if (!profile->windows.items[i].idle && series->kind != KIND_METRIC)
            add_window(inspection, profile, &profile->windows.items[i], samples, end - first);
    }
    recording_settings_add_profile(&inspection->settings, profile);
}

static void write_keys(json_t *keys)
{
    const char *separator = "  ";

    for (void *at = json_object_iter(keys); at; at = json_object_iter_next(keys, at), separator = ", ") {
        fputs(separator, stdout);
        text_print(stdout, json_object_iter_key(at), 0);
    }
}

static void write_events(const struct inspection *inspection)
{
    if (!inspection->events.count) {
        puts("\nIt has no profiling events.");
        return;
    }
    printf("\n%-16s %-10s %12s %12s  %-7s  %s\n", "event", "kind", "samples", "value", "period", "attributes");
    for (size_t i = 0; i < inspection->events.count; i++) {
        const struct event_total *total = &inspection->events.items[i];
        text_print(stdout, string_table_get(&inspection->strings, total->key.event), 16);
        printf(" %-10s %12" PRId64 " %12s", kind_names[total->kind], total->count,
               unit_label((double)total->value, string_table_get(&inspection->strings, total->key.unit), "auto").text);
        struct label period =
            total->period_ns > 0 ? unit_label((double)total->period_ns, UNIT_NS, "auto") : (struct label){""};
        if (total->period_ns || total->keys)
            printf("  %-*s", total->keys ? 7 : 0, total->period_ns < 0 ? "varies" : period.text);
        write_keys(total->keys);
        putchar('\n');
    }
}

static void write_metrics(struct inspection *inspection)
{
    const char *thresholds = recording_settings_describe(&inspection->settings, NULL, &inspection->arena);

    if (inspection->settings.samples_thread_time)
        puts("The samples of cpu are sampled thread time, and not CPU time.");
    if (thresholds)
        puts(thresholds);
    if (inspection->metrics.count)
        printf("\n%-16s %12s %12s %12s\n", "metric", "rows", "total", "highest");
    for (uint64_t i = 0; i < metric_type_count; i++) {
        const struct metric_type *type = &metric_types[i];
        uint32_t id = table_find(&inspection->metrics, &i);
        if (id == NO_ID)
            continue;
        const struct metric_total *total = &inspection->metrics.items[id];
        printf("%-16s %12" PRId64 " %12s %12s\n", type->name, total->rows,
               type->is_reading ? "" : unit_label((double)total->sum, type->unit, "auto").text,
               unit_label((double)total->highest, type->unit, "auto").text);
    }
}

/* A JVM has hundreds of types of its own, whose fields `jfr metadata` shows. So only those are listed that are
 * collected or are an application's. */
static uint32_t list_fields(struct inspection *inspection, const struct jfr_chunk *chunk, size_t index,
                            const struct jfr_type_summary *type)
{
    char list[256] = "";
    bool is_listed = type->event || !bytes_start_with(bytes_of(type->name), "jdk.");

    for (size_t i = 0; is_listed && jfr_chunk_field(chunk, index, i); i++)
        text_join(list, sizeof list, ", ", jfr_chunk_field(chunk, index, i));
    return string_table_add(&inspection->strings, list);
}

static void add_types(struct inspection *inspection, const struct jfr_chunk *chunk)
{
    struct jfr_type_summary type;

    for (size_t i = 0; jfr_chunk_type(chunk, i, &type); i++) {
        uint64_t name = type.count ? string_table_add(&inspection->strings, type.name) : 0;
        uint32_t id = name ? table_intern(&inspection->arena, &inspection->types, &name) : NO_ID;
        if (id != NO_ID)
            inspection->types.items[id] =
                (struct type_total){name, inspection->types.items[id].count + type.count, type.gives_metric,
                                    list_fields(inspection, chunk, i, &type),
                                    type.event ? string_table_add(&inspection->strings, type.event) : 0};
    }
}

static int compare_types(const void *left, const void *right)
{
    const struct type_total *a = left, *b = right;

    return a->count != b->count ? COMPARE(b->count, a->count) : COMPARE(a->name, b->name);
}

static void write_types(struct inspection *inspection)
{
    if (!inspection->types.count)
        return;
    qsort(inspection->types.items, inspection->types.count, sizeof *inspection->types.items, compare_types);
    printf("\n%-44s %10s  %s\n", "JFR type", "events", "collected, and the fields that can be attributes");
    for (size_t i = 0; i < inspection->types.count; i++) {
        const struct type_total *type = &inspection->types.items[i];
        text_print(stdout, string_table_get(&inspection->strings, (uint32_t)type->name), 44);
        printf(" %10" PRId64 "  ", type->count);
        if (type->event) {
            fputs("as ", stdout);
            text_print(stdout, string_table_get(&inspection->strings, type->event), 0);
        } else {
            fputs(type->gives_metric ? "as a metric" : "on request: --event, or extra_events", stdout);
        }
        fputs(type->fields ? "; " : "", stdout);
        text_print(stdout, string_table_get(&inspection->strings, type->fields), 0);
        putchar('\n');
    }
}

/* Adds a chunk to the totals. `carry` comes from the previous chunk, and is replaced by the carry for the next. */
static bool inspect_chunk(struct inspection *inspection, const struct jfr_read *read, const char **carry,
                          bool is_listed, struct error *err)
{
    const struct jfr_header *header = read->header;
    struct jfr_chunk *chunk = jfr_chunk_open(&default_options, *carry, INTERACTIVE_JOB_BYTES, err);
    struct arena arena = {.limit_bytes = INTERACTIVE_JOB_BYTES};
    struct profile profile;
    struct jfr_result result;
    bool ok = chunk && profile_init(&profile, &arena, NULL, err) && jfr_chunk_read(chunk, read, &profile, &result, err);

    if (ok) {
        add_events(inspection, &profile);
        add_types(inspection, chunk);
        inspection->incomplete_events += result.incomplete_events;
        *carry = jfr_chunk_carry(chunk, &inspection->arena);
    }
    if (ok && is_listed) {
        int64_t start_ms = header->start_ns / NS_PER_MS;
        printf("  chunk at %" PRIu64 ": %s, format %d.%d, %s, %s\n", header->offset,
               unit_label((double)header->size, UNIT_BYTES, "auto").text, header->major, header->minor,
               header->state == JFR_FINISHED ? "finished" : "unfinished",
               time_range_label((struct time_range){start_ms, start_ms + header->duration_ns / NS_PER_MS}).text);
    }
    arena_release(&arena);
    jfr_chunk_close(chunk);
    return ok;
}

static bool inspect_recording(struct inspection *inspection, const struct byte_source *source, struct error *err)
{
    struct jfr_header header = {0};
    const char *carry = NULL;
    size_t count = 0;
    bool ok = true;

    for (uint64_t offset = 0; ok && offset < source->size; offset += header.size) {
        /* `header` is still that of the previous chunk. An open chunk can be followed by bytes that its writer has not
         * published yet, which are not another chunk. */
        if (header.state == JFR_OPEN && !jfr_header_is_at(source, offset))
            break;
        ok = jfr_header_read(source, offset, &header, err);
        if (ok && header.state == JFR_PENDING) {
            printf("  chunk at %" PRIu64 ": not readable: %s\n", offset, header.pending_cause);
            ok = count ||
                 error_set(err, ERROR_INPUT, "offset 0: its only chunk cannot be read: %s", header.pending_cause);
            break;
        }
        int64_t now_ms = time_now_ms();
        bool has_plausible_time = time_is_plausible(header.start_ns / NS_PER_MS, now_ms);
        struct jfr_read read = {.source = source,
                                .header = &header,
                                .start_ns = has_plausible_time ? header.start_ns : now_ms * NS_PER_MS,
                                .jdk_sampled_until_ns = carry ? jfr_carry_sampled_until_ns(carry) : 0};
        ok = ok && inspect_chunk(inspection, &read, &carry, count < MAX_LISTED_CHUNKS, err);
        if (ok)
            count++;
    }
    if (count > MAX_LISTED_CHUNKS)
        printf("  and %zu more chunks\n", count - MAX_LISTED_CHUNKS);
    if (inspection->incomplete_events)
        printf("  events with an undefined stack or method: %" PRId64 "\n", inspection->incomplete_events);
    if (count) {
        write_events(inspection);
        write_metrics(inspection);
        write_types(inspection);
    }
    return ok;
}

static bool inspect_snapshot(struct inspection *inspection, const struct content *content, struct error *err)
{
    struct snapshot snapshot;
    const struct profile *profile = &snapshot.profile;

    if (!content_read_snapshot(content, &default_options, NULL, NULL, &inspection->arena, &snapshot, NULL, err))
        return false;
    if (!time_is_plausible(snapshot.end_ms, time_now_ms()))
        puts("  time: " NO_TIME);
    else
        printf("  time: %s %s\n", time_label(snapshot.end_ms).text, time_zone_label(snapshot.end_ms).text);
    printf("  duration: %s\n", snapshot.duration_ms ? duration_label(snapshot.duration_ms).text : "none");
    for (size_t i = 0; i < profile->columns.count; i++) {
        const struct column *column = &profile->columns.items[i];
        printf("  sample type %zu: ", i);
        text_print(stdout, profile_string(profile, column->name), 0);
        printf(", the %s of ", column->is_count ? "samples" : "value");
        text_print(stdout, profile_string(profile, column->event), 0);
        putchar('\n');
    }
    if (snapshot.skipped_gauges)
        puts("  its gauges are a difference of two states, and are not collected");
    add_events(inspection, profile);
    write_events(inspection);
    return true;
}

/* What the parts of an OTLP file have besides their events. */
struct part_totals {
    struct part_sink sink;
    struct inspection *inspection;
    size_t profile_count;
    struct time_range range;
    struct string_table services;
};

static bool add_part(struct part_sink *sink, struct snapshot_part *part, struct error *err)
{
    struct part_totals *totals = CONTAINER_OF(sink, struct part_totals, sink);
    struct arena arena = {.limit_bytes = INTERACTIVE_JOB_BYTES};
    struct snapshot snapshot;
    bool ok = content_read_part(part, &default_options, &arena, &snapshot, err);

    if (ok) {
        add_events(totals->inspection, &snapshot.profile);
        string_table_add(&totals->services, snapshot.profile.origin.service);
        totals->profile_count += part->profile_count;
        if (time_is_plausible(snapshot.end_ms, time_now_ms()))
            totals->range = time_range_join(
                totals->range, (struct time_range){snapshot.end_ms - snapshot.duration_ms, snapshot.end_ms});
    }
    arena_release(&arena);
    return ok;
}

static bool inspect_parts(struct inspection *inspection, const struct content *content, struct error *err)
{
    struct part_totals totals = {{add_part}, inspection, .range = TIME_RANGE_NONE};

    if (!string_table_init(&totals.services, &inspection->arena))
        return arena_error(&inspection->arena, err);
    if (!content_split(content, &default_options, &(struct origin){"", "", LABELS_NONE}, &totals.sink, err))
        return false;
    printf("  profiles: %zu\n  time: %s\n", totals.profile_count,
           time_range_is_inverted(totals.range) ? NO_TIME : time_range_label(totals.range).text);
    for (uint32_t id = 1; id < totals.services.strings.count; id++) {
        fputs("  service: ", stdout);
        text_print(stdout, string_table_get(&totals.services, id), 0);
        putchar('\n');
    }
    write_events(inspection);
    return true;
}

static bool inspect_file(const char *path, struct error *err)
{
    struct inspection inspection = {.arena.limit_bytes = INTERACTIVE_JOB_BYTES};
    struct input_file input;
    struct content content = {0};
    bool ok = input_file_open(&input, path, err) && content_open(&content, input.source, INTERACTIVE_JOB_BYTES, err) &&
              (string_table_init(&inspection.strings, &inspection.arena) || arena_error(&inspection.arena, err));

    if (ok) {
        text_print(stdout, path, 0);
        printf(": %s, %s%s%s%s\n", format_describe(content.format, content.source),
               unit_label((double)content.source->size, UNIT_BYTES, "auto").text, content.compression ? " after " : "",
               content.compression ? content.compression : "", content.cut_short ? ", which is cut short" : "");
        if (content.format == FORMAT_JFR)
            ok = inspect_recording(&inspection, content.source, err);
        else
            ok = (input_formats[content.format].split ? inspect_parts : inspect_snapshot)(&inspection, &content, err);
    }
    ok = ok && arena_check(&inspection.arena, err);
    for (size_t i = 0; i < inspection.events.count; i++)
        json_decref(inspection.events.items[i].keys);
    arena_release(&inspection.arena);
    content_close(&content);
    input_file_close(&input);
    return ok || error_wrap(err, "%s", path);
}

enum exit_status inspect_main(struct arguments *arguments, struct error *err)
{
    enum exit_status status = EXIT_DONE;

    if (!arguments->files.count)
        return exit_status_of(error_set(err, ERROR_USAGE, "name a file to inspect"), err);
    for (size_t i = 0; i < arguments->files.count; i++) {
        struct error failure;
        if (i > 0)
            putchar('\n');
        if (!inspect_file(arguments->files.items[i], &failure)) {
            fflush(stdout);
            log_error("%s", failure.message);
            status = EXIT_FAILED;
        }
    }
    return status;
}

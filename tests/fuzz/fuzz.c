/* The checks that all fuzzers share: an error must be one of input, and a decoded profile must be consistent. */
#include "tests/fuzz/fuzz.h"

#include "core/labels.h"
#include "core/log.h"
#include "core/text.h"
#include "ingest/delta.h"
#include "ingest/kinds.h"
#include "report/reports.h"

void fuzz_fail(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: %s does not hold\n", file, line, condition);
    abort();
}

bool fuzz_accepts(bool ok, const struct error *err)
{
    REQUIRE(ok || ((error_is_about_input(err) || err->kind == ERROR_DAMAGE) && *err->message));
    return ok;
}

struct decode_options fuzz_options(size_t size)
{
    static const char *events[] = {"jdk.SocketRead", "jdk.ThreadSleep"}, *labels[] = {"bytes", "request"};
    static const char *fields[] = {"note", "load", "size", "state", "objectClass"};

    return (struct decode_options){
        .raw = size % 3 == 0,
        .max_stack_depth = size % 5 ? 0 : 3,
        .strict = size % 7 == 0,
        .split_threads = size % 2,
        .extra_events = {events, COUNT_OF(events)},
        .sample_labels = {labels, COUNT_OF(labels)},
        .attributes = {fields, size % 4 ? COUNT_OF(fields) : 0},
        .folded_has_no_values = size % 7 == 0,
    };
}

void fuzz_check_origin(const struct origin *origin)
{
    json_t *labels = labels_parse(origin->labels);
    struct error err;

    REQUIRE(labels_check_name(origin->service, &err) && labels_check_name(origin->instance, &err));
    REQUIRE(json_is_object(labels) && json_object_size(labels) <= LABELS_MAX_COUNT);
    json_decref(labels);
}

static void check_ids(const struct profile *profile)
{
    const struct call_tree *tree = &profile->tree;
    size_t strings = tree->strings.strings.count;

    for (size_t i = 0; i < strings; i++)
        REQUIRE(text_is_valid(tree->strings.strings.items[i]));
    for (const struct frame *frame = tree->frames.items; frame < tree->frames.items + tree->frames.count; frame++)
        REQUIRE(frame->name < strings && frame->file < strings && frame->mapping < tree->mappings.count);
    for (size_t i = 1; i < tree->nodes.count; i++)
        REQUIRE(tree->nodes.items[i].parent < i && tree->nodes.items[i].frame < tree->frames.count);
    for (size_t i = 0; i < profile->windows.count; i++)
        REQUIRE(profile->windows.items[i].series < profile->series.count);
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct sample *sample = &profile->samples.items[i];
        REQUIRE(sample->window < profile->windows.count && sample->node < tree->nodes.count &&
                sample->thread < strings);
    }
    for (size_t i = 0; i < profile->function_totals.count; i++)
        REQUIRE(profile->function_totals.items[i].window < profile->windows.count &&
                profile->function_totals.items[i].name < strings);
}

static void write_report(const struct profile *profile, size_t choice)
{
    static const struct {
        const char *name;
        struct report_options options;
    } reports[] = {
        {"top", {.format = "json"}},
        {"top", {.by = "line", .mean = true, .short_names = true}},
        {"top", {.format = "csv", .group_by = "thread", .hide = "a"}},
        {"folded", {.by = "address"}},
        {"flame", {.format = "json"}},
        {"graph", {.format = "dot"}},
        {"timeline", {.format = "json"}},
        {"export", {0}},
        {"export", {.format = "otlp"}},
    };
    choice = profile->function_totals.count || profile->depth != READ_SAMPLES ? 0 : choice % COUNT_OF(reports);
    const struct report *report = report_find(reports[choice].name);
    struct report_options options = reports[choice].options;
    struct dataset dataset = {.files = *profile, .arena.limit_bytes = FUZZ_LIMIT_BYTES};
    struct report_request query;
    struct report_run run = {&query, &dataset};
    struct error err;
    char *text = NULL;
    size_t size;

    options.event = profile_string(profile, profile_window_series(profile, profile->windows.count - 1)->event);
    REQUIRE(report_request_parse(&query, &options, report->formats, &err));
    query.output.out = open_memstream(&text, &size);
    bool ok = fuzz_accepts(report_make(report, &run, &err), &err);
    fclose(query.output.out);
    if (ok && query.output.format == AS_JSON) {
        json_t *parsed = json_loadb(text, size, JSON_DECODE_INT_AS_REAL, NULL);
        REQUIRE(parsed);
        json_decref(parsed);
    }
    free(text);
    report_request_release(&query);
    dataset_close(&dataset);
}

void fuzz_check_profile(const struct profile *profile, size_t choice)
{
    log_mute(true);
    check_ids(profile);
    /* For negative totals, `top` would read the segment again with its stacks, which this profile cannot offer. */
    for (size_t i = 0; profile->depth != READ_SAMPLES && i < profile->samples.count; i++)
        if (profile->samples.items[i].value < 0 || profile->samples.items[i].count < 0)
            return;
    if (profile->windows.count)
        write_report(profile, choice);
}

void fuzz_snapshot(snapshot_reader *read, struct bytes input)
{
    struct decode_options options = fuzz_options(input.size);
    struct arena arena = {.limit_bytes = FUZZ_LIMIT_BYTES};
    struct baseline baseline = {0};
    struct snapshot snapshot;
    struct error err;

    if (fuzz_accepts(read(input, &options, NULL, &arena, &snapshot, &err), &err)) {
        kinds_decide(&snapshot, &(struct claims){input.size % 4}, options.raw);
        snapshot_place(&snapshot, FUZZ_NOW_MS, FUZZ_NOW_MS - SECOND_MS);
        fuzz_check_profile(&snapshot.profile, input.size);
        if (fuzz_accepts(baseline_take(&baseline, &snapshot, &err), &err)) {
            REQUIRE(!baseline_reset_cause(&baseline, &baseline));
            fuzz_accepts(delta_apply(&snapshot, &baseline, false, &err), &err);
        }
    }
    baseline_release(&baseline);
    arena_release(&arena);
}

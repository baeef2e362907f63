/* report/explain.c: the `explain` report, which says what stands out in a range, as text or JSON. It gives the range
 * and the base their ends. query/explain/ does the search, and report/finding_text.c has the words. */
#include "core/text.h"
#include "query/explain/explanation.h"
#include "report/finding_text.h"
#include "report/reports.h"

/* A range of the database that has no start is this long. */
#define DEFAULT_RANGE_MS (15 * MINUTE_MS)
/* The time before the range is at least this long as a base. */
#define LEAST_BASE_MS MINUTE_MS
#define DEFAULT_FINDINGS 5
/* A note in text names at most this many of its services. */
#define MAX_NAMED_SERVICES 6

static const char *const kind_words[FINDING_KIND_COUNT] = {"function", "everything", "metric",
                                                           "restart",  "gap",        "started"};

static const struct option explain_options[] = {
    {OPTIONS_REPORT, "--limit", REPORT_TEXT("N", limit), "at most this many findings; 0 for all (default: 5)"},
    {0},
};

static bool needs_dates(const struct report_request *request)
{
    return time_range_length_ms(request->selection.range) > DAY_MS / 2;
}

static void write_line(FILE *out, const char *start, const char *text)
{
    fputs(start, out);
    text_print(out, text, 0);
    fputc('\n', out);
}

static const char *note_text(const struct blind_spot *spot, size_t most_named, struct arena *arena)
{
    const char *services = "";

    for (size_t i = 0; i < MIN(spot->services.count, most_named); i++)
        services = arena_printf(arena, "%s%s%s", services, i ? ", " : "", spot->services.items[i]);
    if (spot->services.count > most_named)
        services = arena_printf(arena, "%s and %zu more", services, spot->services.count - most_named);
    return arena_printf(arena, "%s%s%s", services, *services ? ": " : "", spot->text);
}

/* Sums up an inquiry that has no findings. */
static const char *verdict_of(const struct inquiry *inquiry)
{
    if (!inquiry->compared_count)
        return "Nothing could be compared.";
    return inquiry->with_base_count || inquiry->has_default_base
               ? "Nothing stands out."
               : "Nothing stands out within the range, but the base has no data.";
}

static void write_text(const struct explanation *explanation, const struct report_request *request)
{
    const struct inquiry *inquiry = &explanation->inquiry;
    FILE *out = request->output.out;
    size_t number = 0;

    fprintf(out, "Range: %s, %zu service%s\n", time_range_label(request->selection.range).text,
            explanation->service_count, explanation->service_count == 1 ? "" : "s");
    fprintf(out, "Base : %s\n", time_range_label(request->base.range).text);
    if (!inquiry->findings.count)
        fprintf(out, "\n%s\n", verdict_of(inquiry));
    for (size_t i = 0; i < inquiry->findings.count; i++) {
        const struct finding *finding = &inquiry->findings.items[i];
        const char *start = finding->cause ? "   Related: " : arena_printf(inquiry->arena, "\n%zu. ", ++number);
        write_line(out, start, finding_summary(finding, needs_dates(request), inquiry->arena));
        if (!finding->cause)
            write_line(out, "   $ ", finding_command(finding, request, inquiry->arena));
    }
    if (explanation->omitted_count)
        fputc('\n', out);
    output_write_rest(&request->output, explanation->omitted_count);
    if (inquiry->blind_spots.count)
        fputs("\nWhat could not be seen:\n", out);
    for (size_t i = 0; i < inquiry->blind_spots.count; i++)
        write_line(out, "- ", note_text(&inquiry->blind_spots.items[i], MAX_NAMED_SERVICES, inquiry->arena));
}

static void write_json_range(struct json_writer *json, struct time_range range)
{
    json_write_number(json, "from", output_time(range.from_ms).text);
    json_write_number(json, "to", output_time(range.to_ms).text);
}

static void write_json_value(struct json_writer *json, const char *key, const struct finding *finding, double value)
{
    if (finding->event)
        json_write_real(json, key, finding->is_level ? value : output_rate(finding->unit, value), 6);
    else
        json_write_null(json, key);
}

static void write_json_finding(struct json_writer *json, const struct inquiry *inquiry, const struct finding *finding,
                               const struct report_request *request)
{
    const struct event_type *type = finding->event ? event_type_find(finding->event) : NULL;

    json_open_row(json);
    json_write_string(json, "kind", kind_words[finding->kind]);
    json_write_string(json, "service", finding->service);
    json_write_string(json, "instance", finding->instance);
    json_write_string(json, "event", finding->event);
    json_write_string(json, "function", finding->function);
    json_write_string(json, "summary", finding_summary(finding, needs_dates(request), inquiry->arena));
    json_write_string(json, "command", finding_command(finding, request, inquiry->arena));
    json_write_string(json, "caller", finding->caller);
    json_write_string(json, "callee", finding->callee);
    json_open_object(json, "attributes");
    for (size_t i = 0; type && i < EVENT_MAX_ATTRIBUTES; i++)
        if (finding->attributes[i])
            json_write_string(json, type->attributes[i], finding->attributes[i]);
    json_close_object(json);
    json_write_string(json, "unit", finding->event ? finding_unit(finding, inquiry->arena) : NULL);
    write_json_value(json, "base", finding, finding->usual);
    write_json_value(json, "now", finding, finding->found);
    write_json_range(json, finding->time);
    if (finding->cause)
        json_write_integer(json, "related_to", finding->cause - inquiry->findings.items);
    else
        json_write_null(json, "related_to");
    json_close_object(json);
}

static bool write_json(const struct explanation *explanation, const struct report_request *request, struct error *err)
{
    const struct inquiry *inquiry = &explanation->inquiry;
    struct json_writer json = {request->output.out};

    json_open_object(&json, NULL);
    write_json_range(&json, request->selection.range);
    json_open_object(&json, "base");
    write_json_range(&json, request->base.range);
    json_close_object(&json);
    json_write_integer(&json, "services", (int64_t)explanation->service_count);
    json_write_string(&json, "summary", inquiry->findings.count ? NULL : verdict_of(inquiry));
    json_open_array(&json, "findings");
    for (size_t i = 0; i < inquiry->findings.count; i++)
        write_json_finding(&json, inquiry, &inquiry->findings.items[i], request);
    json_close_array(&json);
    json_write_integer(&json, "omitted", (int64_t)explanation->omitted_count);
    json_open_array(&json, "not_seen");
    for (size_t i = 0; i < inquiry->blind_spots.count; i++)
        json_write_string(&json, NULL, note_text(&inquiry->blind_spots.items[i], SIZE_MAX, inquiry->arena));
    json_close_array(&json);
    return json_finish(&json, err);
}

/* Replaces the open ends of a selection's range with those of its data. With no data, the range has no length. */
static bool give_ends(struct dataset *dataset, struct selection *selection, struct error *err)
{
    struct time_range *range = &selection->range, extent = TIME_RANGE_NONE;

    if (!resolve_sample_keys(dataset, selection, &(struct wanted_ids){0}, err))
        return false;
    if (range->from_ms > TIME_MIN_MS && range->to_ms < TIME_MAX_MS)
        return true;

    const struct profile *catalog = dataset_catalog(dataset, *range, selection_service(selection), err);
    if (!catalog)
        return false;
    for (size_t i = 0; i < catalog->windows.count; i++)
        if (selection_has_origin(selection, catalog, profile_window_series(catalog, i)))
            extent = time_range_join(extent, window_span(&catalog->windows.items[i]));
    if (time_range_is_inverted(extent))
        extent.from_ms = extent.to_ms = MIN(range->to_ms, time_now_ms());
    range->to_ms = range->to_ms < TIME_MAX_MS ? range->to_ms : MAX(extent.to_ms, range->from_ms);
    range->from_ms = range->from_ms > TIME_MIN_MS ? range->from_ms : MIN(extent.from_ms - 1, range->to_ms);
    return true;
}

static bool settle_ranges(struct report_run *run, bool has_default_base, struct error *err)
{
    struct report_request *request = run->request;
    struct time_range *range = &request->selection.range;
    bool lacks_start = range->from_ms == TIME_MIN_MS;

    if (!give_ends(run->dataset, &request->selection, err))
        return false;
    if (lacks_start && run->dataset->reader)
        range->from_ms = MAX(range->from_ms, range->to_ms - DEFAULT_RANGE_MS);
    if (!has_default_base)
        return give_ends(run->base_dataset, &request->base, err);
    request->base.range =
        (struct time_range){range->from_ms - MAX(time_range_length_ms(*range), LEAST_BASE_MS), range->from_ms};
    return true;
}

static bool prepare_explain(struct report_request *request, struct error *err)
{
    if (!request->options->limit)
        request->output.limit = DEFAULT_FINDINGS;
    request->lacks_base = request->view.thread_roots = false;
    request->reads_more_events = request->reads_earlier_data = request->reads_threads = true;
    return true;
}

static bool run_explain(struct report_run *run, struct error *err)
{
    struct report_request *request = run->request;
    bool has_default_base = !report_options_name_base(request->options) && run->base_dataset == run->dataset;
    struct explanation explanation;

    if (!settle_ranges(run, has_default_base, err))
        return false;

    struct step_source source = {{run->base_dataset, run->dataset}, {request->base, request->selection}, request->view};
    if (!explanation_make(&explanation, &source, has_default_base, request->output.limit, &run->dataset->answer_arena,
                          err))
        return false;
    run->is_empty = !explanation.service_count && !explanation.inquiry.findings.count;
    if (run->dataset->reader && reader_damaged_count(run->dataset->reader))
        inquiry_add_blind_spot(&explanation.inquiry, NULL, "Some of the stored data is damaged, and was left out.");
    if (!run->is_empty && request->selection.event && !explanation.inquiry.compared_count)
        inquiry_add_blind_spot(&explanation.inquiry, NULL, "The range has no data of that event or metric.");
    if (run->is_empty)
        inquiry_add_blind_spot(&explanation.inquiry, NULL, "The range has no data.");
    if (request->output.format == AS_JSON)
        return write_json(&explanation, request, err);
    if (!report_is_blank(run))
        write_text(&explanation, request);
    return true;
}

const struct report explain_report = {
    .name = "explain",
    .help = "Say what stands out in a range, across all services and events",
    .option_groups = OPTIONS_BASE,
    .is_about_all_events = true,
    .options = explain_options,
    .formats = {AS_TEXT, AS_JSON, END_OF_FORMATS},
    .prepare = prepare_explain,
    .run = run_explain,
};

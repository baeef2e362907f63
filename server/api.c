#include "server/api.h"

#include "report/catalog.h"
#include "report/targets.h"
#include "report/reports.h"
#include "server/replies.h"

#define BODY_MEMORY_BYTES (256 * KIB)
#define BODY_MAX_BYTES (256 * MIB)
#define MAX_GAPS 1000

static const char *const content_types[OUTPUT_FORMAT_COUNT] = {
    [AS_TEXT] = "text/plain; charset=utf-8", [AS_JSON] = JSON_TYPE,
    [AS_CSV] = "text/csv; charset=utf-8",    [AS_DOT] = "text/vnd.graphviz; charset=utf-8",
    [AS_HTML] = "text/html; charset=utf-8",  [AS_PPROF] = "application/octet-stream",
};

struct route {
    const char *name;
    bool (*write)(const struct report_request *query, struct dataset *dataset, struct error *err);
};

static bool write_catalog(const struct report_request *query, struct dataset *dataset, struct error *err)
{
    const struct profile *catalog = dataset_catalog(dataset, query->selection.range, err);

    if (catalog)
        catalog_write_json(catalog, query->output.out);
    return catalog;
}

static bool write_targets(const struct report_request *query, struct dataset *dataset, struct error *err)
{
    target_status_array targets;
    gap_array gaps;

    if (!reader_targets(dataset->reader, &dataset->arena, &targets, err) ||
        !reader_gaps(dataset->reader, query->selection.range, MAX_GAPS, &dataset->arena, &gaps, err))
        return false;
    fputs("{\"targets\":", query->output.out);
    health_write_targets(targets, query->output.out);
    fputs(",\"gaps\":", query->output.out);
    health_write_gaps(gaps, query->output.out);
    fputs("}\n", query->output.out);
    return true;
}

static const struct route routes[] = {{"series", write_catalog}, {"targets", write_targets}};

bool api_begin(struct api_call *call, const char *name)
{
    *call = (struct api_call){.report = report_find(name)};
    spool_init(&call->body, BODY_MEMORY_BYTES);
    for (size_t i = 0; i < COUNT_OF(routes); i++)
        if (strcmp(routes[i].name, name) == 0)
            call->route = &routes[i];
    return call->route || call->report;
}

bool api_add_parameter(struct api_call *call, const char *key, const char *value, struct error *err)
{
    char name[64];

    snprintf(name, sizeof name, "--%s", key);
    for (char *underscore = name; (underscore = strchr(underscore, '_'));)
        *underscore = '-';
    const struct option *option =
        option_find(report_option_table, call->report ? call->report->option_groups : OPTIONS_REPORT, bytes_of(name));
    if (!option)
        return error_set(err, ERROR_USAGE, "unknown parameter \"%.48s\"", key);

    void *field = (char *)&call->options + option->offset;
    if (option->type == OPTION_FLAG)
        *(bool *)field = !value || (strcmp(value, "false") != 0 && strcmp(value, "0") != 0);
    else if (*(const char **)field)
        return error_set(err, ERROR_USAGE, "%s is given twice", key);
    else if (value && *value)
        *(const char **)field = arena_printf(&call->arena, "%s", value);
    return arena_check(&call->arena, err);
}

struct body_stream {
    struct spool *body;
    const struct deadline *deadline;
    bool has_failed;
    struct error failure;
};

static ssize_t write_body(void *context, const char *data, size_t size)
{
    struct body_stream *stream = context;
    struct error *err = &stream->failure;

    stream->has_failed =
        stream->has_failed || !deadline_check(stream->deadline, err) ||
        (stream->body->source.size + size > BODY_MAX_BYTES &&
         !error_set(err, ERROR_INPUT, "the reply would be over %zu MiB; select less", BODY_MAX_BYTES / MIB)) ||
        !stream->body->sink.write(&stream->body->sink, (struct bytes){(const uint8_t *)data, size}, err);
    return stream->has_failed ? 0 : (ssize_t)size;
}

static bool write_reply(struct api_call *call, struct report_request *query, struct dataset *dataset,
                        const struct deadline *deadline, struct error *err)
{
    struct body_stream stream = {&call->body, deadline};
    struct report_run run = {query, dataset, dataset};

    query->output.out = fopencookie(&stream, "w", (cookie_io_functions_t){.write = write_body});
    if (!query->output.out)
        return error_errno(err, "open the reply");
    bool ok = call->report ? report_make(call->report, &run, err) : call->route->write(query, dataset, err);
    fclose(query->output.out);
    if (stream.has_failed)
        *err = stream.failure;
    return ok && !stream.has_failed;
}

static bool parse_query(struct api_call *call, struct report_request *query, struct error *err)
{
    static const enum output_format only_json[] = {AS_JSON, OUTPUT_FORMAT_COUNT};
    const enum output_format *formats = call->report ? call->report->formats : only_json;

    for (size_t i = 0; !call->options.format && formats[i] != OUTPUT_FORMAT_COUNT; i++)
        if (formats[i] == AS_JSON)
            call->options.format = output_format_names[AS_JSON];
    if (!report_request_parse(query, &call->options, formats, err))
        return false;
    if (call->report && call->report->option_groups & OPTIONS_DIFF && !query->has_base &&
        !report_request_assume_base(query))
        return error_set(err, ERROR_USAGE,
                         "say what to compare with: from, base_from and base_to, base_select or base_service");
    call->content_type = content_types[query->output.format];
    return call->content_type ||
           error_set(err, ERROR_USAGE,
                     query->output.format == AS_SVG ? "the server does not run Graphviz; ask for dot"
                                                    : "only the command line writes a database");
}

unsigned api_status_of_failure(const struct deadline *deadline, struct error *err)
{
    if (!deadline_check(deadline, err))
        return MHD_HTTP_GATEWAY_TIMEOUT;
    return err->kind == ERROR_USAGE    ? MHD_HTTP_BAD_REQUEST
           : error_is_about_input(err) ? MHD_HTTP_UNPROCESSABLE_CONTENT
           : err->kind == ERROR_MEMORY ? MHD_HTTP_SERVICE_UNAVAILABLE
                                       : MHD_HTTP_INTERNAL_SERVER_ERROR;
}

void api_run(struct api_call *call, const struct api_limits *limits, int64_t deadline_ms)
{
    struct deadline deadline = {deadline_ms, limits->cancelled};
    struct dataset dataset = {0};
    struct report_request query;
    struct error *err = &call->error;
    bool ok = parse_query(call, &query, err) && deadline_check(&deadline, err) &&
              dataset_open_database(&dataset, limits->database,
                                    &(struct reader_limits){limits->memory_bytes, &deadline}, err) &&
              write_reply(call, &query, &dataset, &deadline, err);

    call->status = ok ? MHD_HTTP_OK : api_status_of_failure(&deadline, err);
    dataset_close(&dataset);
    report_request_release(&query);
}

void api_release(struct api_call *call)
{
    spool_release(&call->body);
    arena_release(&call->arena);
}

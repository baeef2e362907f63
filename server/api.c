/* server/api.c: runs a report for an HTTP request.
 *
 * The parameters are looked up in the same tables as the command's options. The report writes to a stream that fills
 * the body of the reply. */
#include "server/api.h"

#include "core/threads.h"
#include "report/reports.h"
#include "server/replies.h"

bool api_begin(struct api_call *call, const char *name, struct MHD_Connection *connection)
{
    *call = (struct api_call){.report = report_find(name)};
    reply_body_begin(&call->body, connection);
    return call->report;
}

/* The parameter "group_by", or "group-by", is the option "--group-by". Returns NULL if the report has no such
 * option. */
static const struct option *find_option(const struct report *report, const char *key)
{
    unsigned groups = OPTIONS_API | report_option_groups(report);
    char name[64];

    snprintf(name, sizeof name, "--%s", key);
    for (char *at = name; *at; at++)
        if (*at == '_')
            *at = '-';
    const struct option *shared = option_find(report_option_table, groups, bytes_of(name));
    return shared ? shared : option_find(report->options, groups, bytes_of(name));
}

bool api_add_parameter(struct api_call *call, const char *key, const char *value, struct error *err)
{
    const struct option *option = find_option(call->report, key);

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

static bool write_reply(struct api_call *call, struct report_request *request, struct dataset *dataset,
                        const struct deadline *deadline, struct error *err)
{
    struct report_run run = {.request = request, .dataset = dataset, .base_dataset = dataset};
    struct reply_stream stream;

    call->body.is_compressed &= request->output.format != AS_PPROF; /* That is compressed already. */
    if (!reply_stream_open(&stream, &call->body, deadline, err))
        return false;
    request->output.out = stream.out;
    bool ok = report_make(call->report, &run, err);
    return reply_stream_close(&stream, err) && ok && reply_body_end(&call->body, err);
}

static bool prepare_request(struct api_call *call, struct report_request *request, struct error *err)
{
    struct time_zone zone = {0};

    if (call->options.zone && !time_zone_parse(call->options.zone, &zone, err))
        return option_error("--zone", err);
    time_use_zone(zone);
    /* Over HTTP, the default format is JSON wherever a report has it. */
    for (const enum output_format *format = call->report->formats; *format != END_OF_FORMATS; format++)
        if (*format == AS_JSON && !call->options.format)
            call->options.format = output_formats[AS_JSON].name;
    if (!report_prepare(call->report, &call->options, request, err))
        return false;
    if (request->lacks_base)
        return error_set(err, ERROR_USAGE,
                         "say what to compare with: from, base_from and base_to, base_select or base_service");

    const struct output_format_type *format = &output_formats[request->output.format];
    call->content_type = format->content_type;
    return call->content_type || error_set(err, ERROR_USAGE, "%s", format->api_refusal);
}

unsigned api_status_of_failure(const struct deadline *deadline, struct error *err)
{
    if (!deadline_check(deadline, err))
        return MHD_HTTP_GATEWAY_TIMEOUT;
    if (err->kind == ERROR_USAGE)
        return MHD_HTTP_BAD_REQUEST;
    if (error_is_about_input(err))
        return MHD_HTTP_UNPROCESSABLE_CONTENT;
    return err->kind == ERROR_MEMORY ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_INTERNAL_SERVER_ERROR;
}

void api_run(struct api_call *call, const struct api_limits *limits, const struct deadline *deadline)
{
    struct dataset dataset = {0};
    struct report_request request = {0};
    struct error *err = &call->error;

    ASSERT_MAY_BLOCK();
    bool ok = prepare_request(call, &request, err) && deadline_check(deadline, err) &&
              dataset_open_database(&dataset, limits->database, &(struct reader_limits){limits->memory_bytes, deadline},
                                    err) &&
              write_reply(call, &request, &dataset, deadline, err);

    call->status = ok ? MHD_HTTP_OK : api_status_of_failure(deadline, err);
    dataset_close(&dataset);
    report_request_release(&request);
    time_use_zone((struct time_zone){0}); /* The worker goes on to other jobs. */
}

void api_release(struct api_call *call)
{
    reply_body_release(&call->body);
    arena_release(&call->arena);
}

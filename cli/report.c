/* cli/report.c: the command of every report. It knows no report by name.
 *
 * It turns the arguments into a request, opens the named files or else the database, has the report written to standard
 * output or to a file, and then prints the warnings that go with it. */
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/graphviz.h"
#include "cli/symbol_options.h"
#include "core/attributes.h"
#include "core/files.h"
#include "core/log.h"
#include "core/memory.h"
#include "core/text.h"
#include "query/gate.h"
#include "report/catalog.h"
#include "report/reports.h"

struct command_run {
    struct arguments *arguments;
    const struct report *report;
    const char *database; /* It is the path of the database, or NULL if the report reads files. */
    struct report_request request;
    struct dataset dataset, base_files;
    struct symbol_options symbols;
    struct report_run run;
    double growth_allowed; /* It is the value of --fail-above, as a fraction. */
};

/* Returns NULL if the report goes to standard output. */
static const char *output_path(const struct arguments *arguments)
{
    return arguments->output && strcmp(arguments->output, "-") != 0 ? arguments->output : NULL;
}

static void infer_format_from_file_name(struct command_run *command)
{
    struct arguments *arguments = command->arguments;
    const char *extension = arguments->output ? strrchr(arguments->output, '.') : NULL;

    if (!extension || arguments->report.format)
        return;
    for (const enum output_format *format = command->report->formats; *format != END_OF_FORMATS; format++)
        if (strcmp(extension + 1, output_formats[*format].name) == 0)
            arguments->report.format = output_formats[*format].name;
}

static bool parse_fail_above(const char *text, double *fraction, struct error *err)
{
    char *end;

    *fraction = strtod(text, &end) / 100;
    return (end != text && strcmp(end, "%") == 0 && *fraction >= 0) ||
           error_set(err, ERROR_USAGE, "--fail-above: \"%s\" is not a percentage, such as 10%%", text);
}

static bool parse_arguments(struct command_run *command, struct error *err)
{
    struct arguments *arguments = command->arguments;
    struct report_request *request = &command->request;

    infer_format_from_file_name(command);
    arguments->report.threads = arguments->threads;
    if (!report_prepare(command->report, &arguments->report, request, err))
        return false;
    request->output.path = output_path(arguments);
    request->database = arguments->db;
    request->files = arguments->files;
    request->base_files = arguments->base;
    request->decoding = arguments_spell(arguments, OPTIONS_DECODING);
    if (arguments->fail_above && !parse_fail_above(arguments->fail_above, &command->growth_allowed, err))
        return false;
    if (request->lacks_base && !arguments->base.count)
        return error_set(err, ERROR_USAGE,
                         "say what to compare with: --from TIME for the time before it, --base FILE, --base-from and "
                         "--base-to, or --base-select");
    if (arguments->files.count && (arguments->db || arguments->report.service))
        return error_set(err, ERROR_USAGE, "--db and --service are for a database; leave them out, or name no files");

    const struct output_format_type *format = &output_formats[request->output.format];
    if (format->avoids_terminal && !request->output.path && isatty(STDOUT_FILENO))
        return error_set(err, ERROR_USAGE, "the %s file is not for a terminal; name one with -o FILE", format->name);
    if (arguments->report.mean && request->ignores_mean)
        log_warning("--mean has no effect on %s", command->report->name);
    if (request->uses_local_zone)
        log_info("the range is %s", time_range_label(request->selection.range).text);
    return true;
}

/* A decoder drops threads and attributes unless it is told to keep them. `attributes` is the writable array behind
 * `options->attributes`. */
static void keep_key(struct decode_options *options, const char **attributes, const char *key)
{
    if (key_is_about_threads(key))
        options->split_threads = true;
    else if (!key_is_built_in(key) && !string_list_has(options->sample_labels, key) &&
             !string_list_has(options->attributes, key) && options->attributes.count < ATTRIBUTES_MAX_REQUESTED)
        attributes[options->attributes.count++] = key;
}

/* `attributes` has room for ATTRIBUTES_MAX_REQUESTED keys. */
static void keep_keys_of_request(struct decode_options *options, const char **attributes,
                                 const struct report_request *request)
{
    const struct selector *selectors[] = {request->selection.selector, request->base.selector};

    for (size_t i = 0; i < options->attributes.count; i++)
        attributes[i] = options->attributes.items[i];
    options->attributes.items = attributes;
    options->split_threads |= request->view.matches_threads || request->reads_threads;
    for (size_t i = 0; i < request->view.groups.key_count; i++)
        keep_key(options, attributes, request->view.groups.keys[i]);
    for (size_t i = 0; i < COUNT_OF(selectors); i++)
        for (size_t j = 0; selector_key(selectors[i], j); j++)
            keep_key(options, attributes, selector_key(selectors[i], j));
}

/* The decoders may skip whatever ended before `after_ms`. */
static bool open_files(struct command_run *command, struct dataset *dataset, struct string_list paths, int64_t after_ms,
                       struct error *err)
{
    struct report_options *report = &command->arguments->report;
    struct decode_options options;
    const char *attributes[ATTRIBUTES_MAX_REQUESTED];
    struct string_list events =
        report->event ? event_list_split(report->event, &command->request.arena) : (struct string_list){0};

    if (!arena_check(&command->request.arena, err) || !read_decode_options(command->arguments, events, &options, err))
        return false;
    options.after_ms = MAX(after_ms, 0);
    if (!options.strict && !report->sample_index && !command->request.reads_more_events) {
        options.shown_event = report->event;
        /* Another file, or the selection of a base, may make another event the default. */
        options.shows_default_event = !report->event && paths.count == 1 && !command->arguments->base.count;
    }
    keep_keys_of_request(&options, attributes, &command->request);
    return dataset_open_files(dataset, paths, &options, &command->symbols.symbolizer, err);
}

/* The decoders may have skipped what ended before the range. If so, this reads the files again into `whole`, without
 * repeating their warnings, and returns that. Otherwise, or if the reading fails, it returns the command's dataset. */
static struct dataset *open_whole_files(struct command_run *command, struct dataset *whole)
{
    struct error ignored;

    if (!command->arguments->files.count || command->request.selection.range.from_ms <= 0)
        return &command->dataset;
    log_mute(true);
    bool ok = open_files(command, whole, command->arguments->files, 0, &ignored);
    log_mute(false);
    return ok ? whole : &command->dataset;
}

/* The best event of the files may occur only before the range, where they were not decoded. */
static bool choose_event_of_files(struct command_run *command, struct error *err)
{
    struct selection *selection = &command->request.selection;
    struct dataset whole = {0};
    bool is_final;

    if (selection->event || command->arguments->report.sample_index || command->report->is_about_all_events)
        return true;
    selection_best_event(selection, &command->dataset.files, &is_final);
    if (is_final)
        return true;
    const char *event = selection_best_event(selection, &open_whole_files(command, &whole)->files, &is_final);
    if (event)
        selection->event = arena_printf(&command->dataset.arena, "%s", event);
    dataset_close(&whole);
    return arena_check(&command->dataset.arena, err);
}

static bool open_base_files(struct command_run *command, struct error *err)
{
    const struct arguments *arguments = command->arguments;
    struct selection *base = &command->request.base;

    /* The service, range and labels that select today's data say nothing about a file from before. */
    base->service = NULL;
    if (!arguments->report.base_from && !arguments->report.base_to && !arguments->report.base_shift)
        base->range = TIME_RANGE_ALL;
    if (!arguments->report.base_select && !arguments->files.count) {
        selector_free(base->selector);
        base->selector = NULL;
    }
    command->run.base_dataset = &command->base_files;
    return open_files(command, &command->base_files, arguments->base, base->range.from_ms, err);
}

static bool open_database(struct command_run *command, struct error *err)
{
    const struct arguments *arguments = command->arguments;
    struct reader_limits limits = {.logs_damage = true, .uses_threads = true};

    if (!arguments->base.count && (arguments->raw || arguments->strict || arguments->max_stack_depth ||
                                   arguments->sample_labels.count || arguments->attributes.count))
        log_warning(
            "--raw, --strict, --max-stack-depth, --sample-label and --attribute apply to files, not to a database");
    command->database = find_database(arguments, err);
    if (!command->database || !dataset_open_database(&command->dataset, command->database, &limits, err))
        return false;
    if (has_symbol_options(arguments))
        command->dataset.symbolizer = &command->symbols.symbolizer;
    return true;
}

static bool open_datasets(struct command_run *command, struct error *err)
{
    const struct arguments *arguments = command->arguments;
    struct report_request *request = &command->request;

    command->run =
        (struct report_run){.request = request, .dataset = &command->dataset, .base_dataset = &command->dataset};
    if (arguments->base.count && !open_base_files(command, err))
        return false;
    if (!arguments->files.count)
        return open_database(command, err);

    /* If the base is another range of the same files, what ended before the selection must be decoded too. */
    int64_t from_ms = request->selection.range.from_ms;
    bool holds_base = !arguments->base.count && request->base.range.from_ms != from_ms;
    return open_files(command, &command->dataset, arguments->files,
                      holds_base || request->reads_earlier_data ? 0 : from_ms, err) &&
           choose_event_of_files(command, err);
}

/* Copies all of `from` to `path`, or to standard output if that is NULL. main() checks standard output for errors. */
static bool copy_file(FILE *from, const char *path, struct error *err)
{
    FILE *to = path ? fopen(path, "we") : stdout;
    char block[64 * KIB];

    if (!to)
        return error_errno(err, path);
    rewind(from);
    for (size_t size; (size = fread(block, 1, sizeof block, from)) > 0;)
        fwrite(block, 1, size, to);
    if (to == stdout)
        return true;
    bool is_written = !ferror(to);
    bool is_closed = fclose(to) == 0;
    return (is_written && is_closed) || error_errno(err, path);
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;

    return stat(a, &first) == 0 && stat(b, &second) == 0 && file_is_same(&first, &second);
}

static bool draw_svg(FILE *dot, const char *path, struct error *err)
{
    FILE *svg = tmpfile();

    if (!svg)
        return error_errno(err, "create a temporary file");
    bool ok = graphviz_draw(dot, svg, err) && copy_file(svg, path, err);
    fclose(svg);
    return ok;
}

/* The report goes to a temporary file first, so that a failure leaves an existing file as it was. */
static bool write_through_temporary_file(struct command_run *command, struct error *err)
{
    struct output *output = &command->request.output;

    output->out = tmpfile();
    if (!output->out)
        return error_errno(err, "create a temporary file");
    bool ok = report_make(command->report, &command->run, err);
    if (ok && (fflush(output->out) != 0 || ferror(output->out)))
        ok = error_errno(err, "write a temporary file");
    if (ok && output->format == AS_SVG)
        ok = draw_svg(output->out, output->path, err);
    else if (ok)
        ok = copy_file(output->out, output->path, err);
    fclose(output->out);
    return ok;
}

static bool write_report(struct command_run *command, struct error *err)
{
    struct output *output = &command->request.output;

    if (command->database && output->path && is_same_file(command->database, output->path))
        return error_set(err, ERROR_USAGE, "-o names the database that is being read");
    if (output_formats[output->format].is_written_by_path)
        return report_make(command->report, &command->run, err);
    if (command->arguments->output || output->format == AS_SVG)
        return write_through_temporary_file(command, err);
    output->out = stdout;
    return report_make(command->report, &command->run, err);
}

/* Lists what there is to select, after a selection that matched nothing. */
static void explain_empty(struct command_run *command)
{
    struct arguments *arguments = command->arguments;
    struct dataset whole = {0};
    struct error ignored;
    const struct profile *catalog = dataset_catalog(open_whole_files(command, &whole), TIME_RANGE_ALL, NULL, &ignored);

    if (catalog)
        catalog_explain_empty(catalog, &command->request.selection, stderr);
    dataset_close(&whole);

    const char *event = arguments->report.event ? arguments->report.event : "";
    if (strcmp(event, EVENT_HEAP) == 0)
        log_info("a JVM gives heap with jdk.ObjectCountAfterGC#enabled=true, or with async-profiler's option live; "
                 "see also --event old_objects and `timeline --metric heap_after_gc`");
    if (strcmp(event, EVENT_OLD_OBJECTS) == 0)
        log_info("a JVM writes old objects only at a dump or at its exit: run `jcmd PID JFR.dump`");
    if (metric_type_find(event))
        log_info("%s is a metric: use `timeline --metric %s`", event, event);
    if (command->database && (strcmp(event, EVENT_LOCK) == 0 || strcmp(event, EVENT_BLOCK) == 0))
        log_info("a Go service gives %s only with `%s` among its target's profiles", event,
                 strcmp(event, EVENT_LOCK) == 0 ? "mutex" : "block");
}

static void warn(const struct command_run *command)
{
    const struct report_run *run = &command->run;
    const char *event = run->scope.filter.event;
    gap_array gaps = run->gaps;

    fflush(stdout); /* On a terminal, the warnings then come after the report. */
    if (run->is_empty)
        log_warning("nothing matches that selection (%s%s%s)", event ? event : "", event ? ", " : "",
                    time_range_label(command->request.selection.range).text);
    if (gaps.count)
        log_warning("%zu gap%s in this range; the latest is %s of %s at %s. `stackwell targets` says more", gaps.count,
                    gaps.count == 1 ? "" : "s", gaps.items->reason, gap_service_label(gaps.items),
                    time_label(gaps.items->end_ms).text);
    if (*run->scope.note)
        log_warning("%s", run->scope.note);
    if (run->hint && command->request.output.format == AS_TEXT)
        log_info("%s", run->hint);
}

/* Applies --fail-above to the comparison that the report has made. */
static enum exit_status check_growth(const struct command_run *command, struct error *err)
{
    static const enum exit_status statuses[] = {
        [GATE_PASSED] = EXIT_DONE, [GATE_GREW] = EXIT_GREW, [GATE_CANNOT_TELL] = EXIT_FAILED};

    return statuses[gate_judge(&command->run.comparison, command->growth_allowed, err)];
}

enum exit_status report_main(struct arguments *arguments, struct error *err)
{
    struct command_run command = {.arguments = arguments, .report = report_find(arguments->command)};

    memory_favor_speed();
    bool ok = parse_arguments(&command, err) && symbol_options_open(&command.symbols, arguments, err) &&
              open_datasets(&command, err) && write_report(&command, err);
    enum exit_status status = exit_status_of(ok, err);

    if (ok)
        warn(&command);
    if (command.run.is_empty)
        explain_empty(&command);
    if (ok && arguments->fail_above)
        status = check_growth(&command, err);
    command_symbolizer_close(&command.symbols.symbolizer);
    dataset_close(&command.base_files);
    dataset_close(&command.dataset);
    report_request_release(&command.request);
    return status;
}

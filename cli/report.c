/* All report commands: from the arguments to datasets, and from a report to its file. */
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/graphviz.h"
#include "cli/symbol_options.h"
#include "core/log.h"
#include "core/memory.h"
#include "core/text.h"
#include "report/catalog.h"
#include "report/export.h"
#include "report/reports.h"

struct command_run {
    struct arguments *arguments;
    const struct report *report;
    const char *database; /* NULL for files. */
    struct report_request query;
    struct dataset dataset, base_files;
    struct symbol_options names;
    struct report_run run;
    double growth_allowed;
};

static bool is_for_a_terminal(const struct arguments *arguments)
{
    return (!arguments->output || strcmp(arguments->output, "-") == 0) && isatty(STDOUT_FILENO);
}

static void take_format_from_file_name(struct command_run *command)
{
    struct arguments *arguments = command->arguments;
    const char *extension = arguments->output ? strrchr(arguments->output, '.') : NULL;

    for (const enum output_format *format = command->report->formats; *format != OUTPUT_FORMAT_COUNT; format++)
        if (extension && !arguments->report.format && strcmp(extension + 1, output_format_names[*format]) == 0)
            arguments->report.format = output_format_names[*format];
}

static bool parse_arguments(struct command_run *command, struct error *err)
{
    struct arguments *arguments = command->arguments;
    char *end = NULL;

    take_format_from_file_name(command);
    if (!report_request_parse(&command->query, &arguments->report, command->report->formats, err))
        return false;
    command->query.view.thread_roots = arguments->threads;
    if (arguments->fail_above)
        command->growth_allowed = strtod(arguments->fail_above, &end) / 100;
    if (end && (end == arguments->fail_above || strcmp(end, "%") != 0 || !(command->growth_allowed >= 0)))
        return error_set(err, ERROR_USAGE, "--fail-above: \"%s\" is not a percentage, such as 10%%",
                         arguments->fail_above);
    if (command->report->option_groups & OPTIONS_DIFF && !command->query.has_base && !arguments->base.count &&
        !report_request_assume_base(&command->query))
        return error_set(err, ERROR_USAGE,
                         "say what to compare with: --from TIME for the time before it, --base FILE, --base-from and "
                         "--base-to, or --base-select");
    if (arguments->files.count && (arguments->db || arguments->report.service))
        return error_set(err, ERROR_USAGE, "--db and --service are for a database; leave them out, or name no files");
    enum output_format format = command->query.output.format;
    if ((format == AS_PPROF || format == AS_HTML) && is_for_a_terminal(arguments))
        return error_set(err, ERROR_USAGE, "the %s file is not for a terminal; name one with -o FILE",
                         output_format_names[format]);
    if (arguments->report.mean && (format == AS_PPROF || command->report->option_groups & OPTIONS_DIFF))
        log_warning("--mean has no effect on %s", command->report->name);
    if (command->query.uses_local_zone)
        log_info("the range is %s", time_range_label(command->query.selection.range).text);
    return true;
}

static bool open_files(struct command_run *command, struct dataset *dataset, struct string_list paths, int64_t after_ms,
                       struct error *err)
{
    struct report_options *report = &command->arguments->report;
    struct decode_options options;

    if (!read_decode_options(command->arguments, (struct string_list){&report->event, report->event != NULL}, &options,
                             err))
        return false;
    options.after_ms = MAX(after_ms, 0);
    if (report->group_by && strcmp(report->group_by, "thread") == 0)
        options.split_threads = true;
    else if (report->group_by && !options.sample_labels.count)
        options.sample_labels = (struct string_list){&report->group_by, 1};
    return dataset_open_files(dataset, paths, &options, &command->names.names, err);
}

static bool open_datasets(struct command_run *command, struct error *err)
{
    const struct arguments *arguments = command->arguments;
    struct report_request *query = &command->query;
    bool has_base_range = arguments->report.base_from || arguments->report.base_to;

    command->run =
        (struct report_run){query, &command->dataset, arguments->base.count ? &command->base_files : &command->dataset};
    if (arguments->base.count) {
        /* What selects among the data of today says nothing about a file from before. */
        query->base.service = NULL;
        query->base.range = has_base_range ? query->base.range : TIME_RANGE_ALL;
        if (!arguments->report.base_select && !arguments->files.count) {
            selector_free(query->base.selector);
            query->base.selector = NULL;
        }
        if (!open_files(command, &command->base_files, arguments->base, query->base.range.from_ms, err))
            return false;
    }
    if (arguments->files.count) {
        int64_t from_ms = query->selection.range.from_ms;
        bool holds_base = !arguments->base.count && query->base.range.from_ms != from_ms; /* It needs its events too. */
        return open_files(command, &command->dataset, arguments->files, holds_base ? 0 : from_ms, err);
    }
    if (!arguments->base.count &&
        (arguments->raw || arguments->strict || arguments->max_stack_depth || arguments->sample_labels.count))
        log_warning("--raw, --strict, --max-stack-depth and --sample-label apply to files, not to a database");
    const char *path = command->database = find_database(arguments, err);
    bool ok = path && dataset_open_database(&command->dataset, path,
                                            &(struct reader_limits){.logs_damage = true, .uses_threads = true}, err);
    command->dataset.names = has_symbol_options(arguments) ? &command->names.names : NULL;
    return ok;
}

static bool copy_file(FILE *from, const char *path, struct error *err)
{
    FILE *to = path && strcmp(path, "-") != 0 ? fopen(path, "we") : stdout;
    char block[64 * KIB];

    if (!to)
        return error_errno(err, path);
    rewind(from);
    for (size_t size; (size = fread(block, 1, sizeof block, from)) > 0;)
        fwrite(block, 1, size, to);
    return to == stdout || !(ferror(to) | fclose(to)) || error_errno(err, path);
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;

    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static bool write_database(struct command_run *command, struct error *err)
{
    const struct arguments *arguments = command->arguments;
    const struct report_options *options = &arguments->report;
    size_t window_count;

    if (!arguments->output || strcmp(arguments->output, "-") == 0)
        return error_set(err, ERROR_USAGE, "name the database to write with -o FILE");
    if (arguments->files.count)
        return error_set(err, ERROR_USAGE, "`stackwell import` makes a database of files");
    if (options->focus || options->ignore || options->hide || options->by || options->short_names ||
        options->sample_index)
        return error_set(err, ERROR_USAGE,
                         "a database keeps whole profiles; select by time, service, labels and event");
    if (!export_database(&command->dataset, &command->query.selection, arguments->output, &window_count, err))
        return false;
    command->run.is_empty = !window_count;
    return true;
}

/* A report for a file is made aside first, so that one that fails leaves an existing file alone. */
static bool write_report(struct command_run *command, struct error *err)
{
    struct output *output = &command->query.output;
    bool is_drawn = output->format == AS_SVG;

    if (command->database && command->arguments->output && is_same_file(command->database, command->arguments->output))
        return error_set(err, ERROR_USAGE, "-o names the database that is being read");
    if (output->format == AS_DB)
        return write_database(command, err);
    if (!command->arguments->output && !is_drawn) {
        output->out = stdout;
        return report_make(command->report, &command->run, err);
    }
    FILE *made = tmpfile(), *drawn = is_drawn ? tmpfile() : made;
    output->out = made;
    bool ok = ((made && drawn) || error_errno(err, "create a temporary file")) &&
              report_make(command->report, &command->run, err) &&
              ((fflush(made) == 0 && !ferror(made)) || error_errno(err, "write a temporary file")) &&
              (!is_drawn || graphviz_draw(made, drawn, err)) && copy_file(drawn, command->arguments->output, err);
    if (made)
        fclose(made);
    if (drawn && is_drawn)
        fclose(drawn);
    return ok;
}

static void explain_empty(struct command_run *command)
{
    struct arguments *arguments = command->arguments;
    struct dataset whole = {0}, *dataset = &command->dataset;
    struct error ignored;

    /* What ended before the range was not even decoded. */
    if (arguments->files.count && command->query.selection.range.from_ms > 0) {
        log_mute(true);
        dataset = open_files(command, &whole, arguments->files, 0, &ignored) ? &whole : dataset;
        log_mute(false);
    }
    const struct profile *catalog = dataset_catalog(dataset, TIME_RANGE_ALL, &ignored);
    if (catalog)
        catalog_explain_empty(catalog, stderr);
    dataset_close(&whole);

    const char *event = arguments->report.event ? arguments->report.event : "";
    if (command->database && (strcmp(event, EVENT_LOCK) == 0 || strcmp(event, EVENT_BLOCK) == 0))
        log_info("a Go service gives %s only with `%s` among its target's profiles", event,
                 strcmp(event, EVENT_LOCK) == 0 ? "mutex" : "block");
}

static void warn(const struct command_run *command)
{
    const struct report_run *run = &command->run;
    gap_array gaps = run->gaps;

    fflush(stdout);
    if (run->is_empty)
        log_warning("nothing matches that selection (%s)", time_range_label(command->query.selection.range).text);
    if (gaps.count)
        log_warning("%zu gap%s in this range; the latest is %s of %s at %s. `stackwell targets` says more", gaps.count,
                    gaps.count == 1 ? "" : "s", gaps.items->reason, gaps.items->service,
                    time_label(gaps.items->end_ms).text);
    if (*run->scope.note)
        log_warning("%s", run->scope.note);
}

static enum exit_status apply_gate(const struct command_run *command, struct error *err)
{
    const struct comparison *comparison = &command->run.comparison;

    if (!comparison->test_count)
        return exit_status_of(
            error_set(err, ERROR_INPUT, "--fail-above cannot judge: each side needs at least 3 windows"), err);
    uint32_t frame = comparison_find_growth(comparison, command->growth_allowed);
    if (frame == NO_ID)
        return EXIT_DONE;
    error_set(err, ERROR_INPUT, "%s grew by more than %s", frame ? view_label(&command->run.view, frame) : "the total",
              command->arguments->fail_above);
    return EXIT_GREW;
}

enum exit_status report_main(struct arguments *arguments, struct error *err)
{
    struct command_run command = {.arguments = arguments, .report = report_find(arguments->command)};

    memory_favor_speed();
    bool ok = parse_arguments(&command, err) && symbol_options_open(&command.names, arguments, err) &&
              open_datasets(&command, err) && write_report(&command, err);
    enum exit_status status = exit_status_of(ok, err);

    if (ok)
        warn(&command);
    if (command.run.is_empty)
        explain_empty(&command);
    if (ok && arguments->fail_above)
        status = apply_gate(&command, err);
    command_symbolizer_close(&command.names.names);
    dataset_close(&command.base_files);
    dataset_close(&command.dataset);
    report_request_release(&command.query);
    return status;
}

#include "cli/report.h"

#include "core/log.h"
#include "report/catalog.h"

static bool read_range(const struct arguments *arguments, struct time_range *range, struct error *err)
{
    int64_t now_ms = time_now_ms(), last_ms;
    bool uses_local_zone;

    if (arguments->last && (arguments->from || arguments->to))
        return error_set(err, ERROR_USAGE, "--last cannot go with --from or --to");
    if (arguments->last) {
        if (!duration_parse(arguments->last, &last_ms, err))
            return arguments_blame("--last", err);
        *range = (struct time_range){now_ms - last_ms, now_ms};
        return true;
    }
    if (!time_parse_range(arguments->from, arguments->to, now_ms, range, &uses_local_zone, err))
        return arguments_blame(!arguments->to ? "--from" : !arguments->from ? "--to" : "--from and --to", err);
    if (uses_local_zone)
        log_info("the range is %s", time_range_label(*range).text);
    return true;
}

static bool read_selection(struct report *report, struct error *err)
{
    const struct arguments *arguments = report->arguments;
    struct selection *selection = &report->selection;

    report->unit = arguments->unit ? arguments->unit : "auto";
    if (strcmp(report->unit, "auto") != 0 && !unit_find(report->unit))
        return error_set(err, ERROR_USAGE, "--unit: \"%s\" is not auto, ns, us, ms, s, hours, B, kB, MB, GB or TB",
                         report->unit);
    selection->wants_time = strcmp(unit_stored(report->unit), UNIT_NS) == 0;
    selection->event = arguments->event;
    selection->service = arguments->service;
    if (arguments->select && !(selection->selector = selector_parse(arguments->select, err)))
        return arguments_blame("--select", err);
    return read_range(arguments, &selection->range, err);
}

static bool open_dataset(struct report *report, struct error *err)
{
    struct arguments *arguments = report->arguments;
    struct decode_options options;

    if (!read_decode_options(arguments, (struct string_list){&arguments->event, arguments->event != NULL}, &options,
                             err))
        return false;
    if (arguments->files.count && (arguments->db || arguments->service))
        return error_set(err, ERROR_USAGE, "--db and --service are for a database; leave them out, or name no files");
    if (arguments->files.count) {
        options.after_ms = MAX(report->selection.range.from_ms, 0);
        return dataset_open_files(&report->dataset, arguments->files, &options, err);
    }
    if (options.raw || options.strict || options.max_stack_depth || options.sample_labels.count)
        log_warning("--raw, --strict, --max-stack-depth and --sample-label apply to files, not to a database");
    const char *path = find_database(arguments, err);
    return path && dataset_open_database(&report->dataset, path, err);
}

static bool explain_empty(struct report *report, struct error *err)
{
    const struct arguments *arguments = report->arguments;

    /* What ended before the range was not even decoded. */
    if (arguments->files.count && report->selection.range.from_ms > 0) {
        dataset_close(&report->dataset);
        log_mute(true);
        bool ok = dataset_open_files(&report->dataset, arguments->files, &(struct decode_options){0}, err);
        log_mute(false);
        if (!ok)
            return false;
    }
    const struct profile *catalog = dataset_catalog(&report->dataset, TIME_RANGE_ALL, err);
    if (!catalog)
        return false;
    log_warning("nothing matches that selection (%s)", time_range_label(report->selection.range).text);
    catalog_explain_empty(catalog, stderr);
    return true;
}

static bool warn_of_gaps(struct report *report, struct error *err)
{
    gap_array gaps;

    if (!dataset_gaps(&report->dataset, &report->scope, &gaps, err))
        return false;
    if (gaps.count)
        log_warning("%zu gap%s in this range; the latest is %s of %s at %s. `stackwell targets` says more", gaps.count,
                    gaps.count == 1 ? "" : "s", gaps.items->reason, gaps.items->service,
                    time_label(gaps.items->end_ms).text);
    if (*report->scope.note)
        log_warning("%s", report->scope.note);
    return true;
}

static bool check_unit(const struct report *report, struct error *err)
{
    const struct unit *shown = unit_find(report->unit), *stored = unit_find(report->scope.unit);

    return !shown || (stored && stored->family == shown->family) ||
           error_set(err, ERROR_INPUT, "--unit: %s is in %s, which cannot be shown in %s", report->scope.filter.event,
                     report->scope.unit, report->unit);
}

bool report_output(struct report *report, struct error *err)
{
    const char *path = report->arguments->output;

    report->out = !path || strcmp(path, "-") == 0 ? stdout : fopen(path, "we");
    return report->out || error_errno(err, path);
}

enum exit_status report_run(struct arguments *arguments, bool (*write)(struct report *report, struct error *err),
                            struct error *err)
{
    struct report report = {.arguments = arguments};
    bool is_empty = false;
    bool ok = read_selection(&report, err) && open_dataset(&report, err) &&
              (!arguments->sample_index ||
               dataset_choose_column(&report.dataset, arguments->sample_index, &report.selection, err)) &&
              dataset_resolve(&report.dataset, &report.selection, &report.scope, &is_empty, err);

    if (ok && is_empty)
        ok = explain_empty(&report, err);
    else if (ok)
        ok = check_unit(&report, err) && warn_of_gaps(&report, err) && write(&report, err);
    if (report.out && report.out != stdout && (ferror(report.out) | fclose(report.out)) && ok)
        ok = error_errno(err, arguments->output);
    dataset_close(&report.dataset);
    selector_free(report.selection.selector);
    return exit_status_of(ok, err);
}

/* report/reports.c: lists the reports, and holds the steps between a request and a report's own work.
 *
 * A report first resolves its selection against the dataset's catalog, which fixes the event, kind and unit. It then
 * reads that scope through a walk, and writes what the walk has added up. */
#include "report/reports.h"

#include "core/threads.h"

/* The table of reports. Each is defined in a file of this folder. */
#define FOR_EACH_REPORT(ROW) \
    ROW(top_report)          \
    ROW(flame_report)        \
    ROW(graph_report)        \
    ROW(timeline_report)     \
    ROW(diff_report)         \
    ROW(folded_report)       \
    ROW(export_report)       \
    ROW(tree_report)         \
    ROW(series_report)       \
    ROW(targets_report)

#define DECLARATION(name) extern const struct report name;
#define ADDRESS(name) &(name),

FOR_EACH_REPORT(DECLARATION)
const struct report *const report_table[] = {FOR_EACH_REPORT(ADDRESS) NULL};

const struct report *report_find(const char *name)
{
    for (size_t i = 0; report_table[i]; i++)
        if (strcmp(report_table[i]->name, name) == 0)
            return report_table[i];
    return NULL;
}

bool report_prepare(const struct report *report, const struct report_options *options, struct report_request *request,
                    struct error *err)
{
    if (!report_request_parse(request, options, report->formats, err))
        return false;
    request->lacks_base = (report->option_groups & OPTIONS_BASE) && !report_request_settle_base(request);
    return !report->prepare || report->prepare(request, err);
}

bool report_make(const struct report *report, struct report_run *run, struct error *err)
{
    ASSERT_MAY_BLOCK();
    return report->run(run, err) && arena_check(&run->dataset->arena, err);
}

static bool check_unit(const struct report_run *run, struct error *err)
{
    const char *wanted = run->request->output.unit;
    const struct unit *shown = unit_find(wanted), *stored = unit_find(run->scope.unit);

    if (!shown || run->is_empty || (stored && stored->family == shown->family))
        return true;
    return error_set(err, ERROR_INPUT, "--unit: %s is in %s, which cannot be shown in %s", run->scope.filter.event,
                     run->scope.unit, wanted);
}

bool report_resolve(struct report_run *run, struct resolve_rules rules, struct error *err)
{
    const char *sample_index = run->request->options->sample_index;
    struct selection *selection = &run->request->selection;

    if (sample_index && !dataset_choose_column(run->dataset, sample_index, selection, err))
        return false;
    selection->prefers_time = rules.prefers_time;
    selection->wants_steps = rules.wants_steps;
    run->wants_counts = selection->use_counts;
    if (rules.reads_values)
        selection->use_counts = false;
    if (!resolve_selection(run->dataset, selection, &run->scope, &run->is_empty, err))
        return false;
    if (rules.resolve_other && !rules.resolve_other(run, err))
        return false;
    return check_unit(run, err) && dataset_gaps(run->dataset, &run->scope, REPORT_MAX_GAPS, &run->gaps, err) &&
           view_init(&run->view, &run->request->view, &run->dataset->arena, err);
}

bool report_read(struct report_run *run, struct dataset *dataset, const struct scope *scope, struct walk *walk,
                 struct error *err)
{
    bool ok = dataset_read(dataset, scope, &walk->consumer, err);
    size_t damaged_count = dataset->reader ? reader_damaged_count(dataset->reader) : 0;

    if (damaged_count)
        scope_add_note(&run->scope, "data is missing from this: %zu segment%s damaged", damaged_count,
                       damaged_count == 1 ? " is" : "s are");
    if (!time_range_is_inverted(walk->thinned))
        scope_add_note(
            &run->scope,
            "the data of %s is thinned: its resolution is 1h, it has no threads, and rare stacks end in " FRAME_OTHER,
            time_range_label(walk->thinned).text);
    if (walk->repeats_counters)
        scope_add_note(&run->scope,
                       "these are lifetime counters, added up; for snapshots of one process use `import --snapshots`");
    return ok;
}

bool report_summarize(struct report_run *run, const struct scope *scope, struct summary *summary, struct error *err)
{
    summary_init(summary, scope, &run->view, run->request->options->group_by);
    return report_read(run, run->dataset, scope, &summary->walk, err) && summary_finish(summary, err);
}

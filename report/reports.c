#include "report/reports.h"

#include "decoders/pprof/writer.h"
#include "query/flat_summary.h"
#include "report/diff.h"
#include "report/folded.h"
#include "report/heading.h"
#include "report/flame.h"
#include "report/timeline.h"
#include "report/top.h"
#include "report/tree.h"
#include "report/web_ui.h"

#define TERMINAL_POINTS 40
#define CHART_POINTS 240
#define MAX_GAPS 1000

static bool read_scope(struct report_run *run, struct dataset *dataset, const struct scope *scope, struct walk *walk,
                       struct error *err)
{
    bool ok = dataset_read(dataset, scope, &walk->consumer, err);
    size_t damaged_count = dataset->reader ? reader_damaged_count(dataset->reader) : 0;

    if (damaged_count)
        snprintf(run->scope.note, sizeof run->scope.note, "data is missing from this: %zu segment%s damaged",
                 damaged_count, damaged_count == 1 ? " is" : "s are");
    return ok;
}

static bool summarize(struct report_run *run, const struct scope *scope, struct summary *summary, struct error *err)
{
    summary_init(summary, scope, &run->view, run->query->options->group_by);
    return read_scope(run, run->dataset, scope, &summary->walk, err) && summary_finish(summary, err);
}

static bool write_summary(struct report_run *run, void (*write)(const struct summary *, const struct output *),
                          struct error *err)
{
    struct summary summary;

    if (!summarize(run, &run->scope, &summary, err))
        return false;
    write(&summary, &run->query->output);
    return true;
}

/* Allocations were resolved as the other scope. */
static bool write_heap_columns(struct report_run *run, struct error *err)
{
    struct summary summaries[2];

    if (!summarize(run, &run->scope, &summaries[0], err) || !summarize(run, &run->other_scope, &summaries[1], err))
        return false;
    top_write_heap(summaries, &run->query->output);
    return true;
}

static bool lacks_threads(const struct summary *summary)
{
    for (size_t i = 0; i < summary->rows.count; i++)
        if (summary->rows.items[i].key.group)
            return false;
    return summary->rows.count && summary->group_by && strcmp(summary->group_by, "thread") == 0;
}

static bool write_top(struct report_run *run, struct error *err)
{
    const struct output *output = &run->query->output;
    struct flat_summary flat;
    struct summary summary;

    if (run->query->options->heap_columns)
        return write_heap_columns(run, err);
    if (!run->query->options->group_by && flat_summary_init(&flat, &run->scope, &run->view)) {
        if (!read_scope(run, run->dataset, &run->scope, &flat.summary.walk, err))
            return false;
        if (!flat.has_negative) {
            top_write(&flat.summary, flat_summary_finish(&flat, output), output);
            return true;
        }
    }
    if (!summarize(run, &run->scope, &summary, err))
        return false;
    if (lacks_threads(&summary) && !*run->scope.note)
        snprintf(run->scope.note, sizeof run->scope.note,
                 "this data has no threads: only a jfr target with `threads: true` or --threads keeps them");
    top_write(&summary, ranking_make(&summary, 1, output), output);
    return true;
}

static bool write_folded(struct report_run *run, struct error *err)
{
    return write_summary(run, folded_write, err);
}

static bool write_tree(struct report_run *run, struct error *err)
{
    return write_summary(run, tree_json_write, err);
}

static bool write_flame(struct report_run *run, struct error *err)
{
    run->query->view.by_source = run->query->output.format == AS_JSON;
    return write_summary(run, run->query->view.by_source ? stack_set_write : web_ui_write_standalone, err);
}

static bool write_graph(struct report_run *run, struct error *err)
{
    struct summary summary;

    if (!summarize(run, &run->scope, &summary, err))
        return false;
    graph_write(&summary, run->query->fractions, &run->query->output);
    return true;
}

static bool write_timeline(struct report_run *run, struct error *err)
{
    const struct report_request *query = run->query;
    struct timeline timeline;

    if (!timeline_init(&timeline, &run->scope, &run->view, query->options->function, query->step_ms,
                       query->output.format == AS_TEXT ? TERMINAL_POINTS : CHART_POINTS, err) ||
        !read_scope(run, run->dataset, &run->scope, &timeline.walk, err))
        return false;
    if (query->options->function && !timeline.whole.value && !timeline.whole.count)
        snprintf(run->scope.note, sizeof run->scope.note,
                 "no stack has a function of exactly that name; --focus takes a part of one");
    timeline_write(&timeline, run->gaps, &query->output);
    return true;
}

static bool write_export(struct report_run *run, struct error *err)
{
    const struct scope *scope = &run->scope;
    struct arena *arena = &run->dataset->arena;
    struct summary summary;
    struct bytes file;

    if (!run->query->options->by)
        run->query->view.detail = DETAIL_EVERYTHING;
    if (!summarize(run, scope, &summary, err))
        return false;
    struct sample *samples = arena_array(arena, summary.rows.count, sizeof *samples);
    if (!samples)
        return arena_error(arena, err);
    for (size_t i = 0; i < summary.rows.count; i++) {
        const struct summary_row *row = &summary.rows.items[i];
        samples[i] = (struct sample){.node = row->key.node, .count = row->amount.count, .value = row->amount.value};
    }
    struct pprof_export export = {
        .tree = summary_tree(&summary),
        .samples = samples,
        .sample_count = summary.rows.count,
        .event = scope->filter.event,
        .unit = scope->unit,
        .kind = scope->kind,
        .has_counts = scope->has_counts,
        .prefers_counts = run->wanted_counts,
        .period_ns = summary.period_ns,
        .range = heading_range(scope, &summary.observation),
        .observed_ms = summary.observation.observed_ms,
        .comment = heading_title(scope, &summary.observation, arena),
    };
    if (!pprof_write(&export, arena, &file, err))
        return false;
    fwrite(file.data, 1, file.size, run->query->output.out);
    return true;
}

static bool write_diff(struct report_run *run, struct error *err)
{
    struct comparison *comparison = &run->comparison;

    comparison_init(comparison, &run->other_scope, &run->scope, &run->view);
    if (!read_scope(run, run->base_dataset, &run->other_scope, &comparison->base.walk, err) ||
        !read_scope(run, run->dataset, &run->scope, &comparison->now.walk, err) ||
        !comparison_finish(comparison, run->query->output.by_cumulative ? MEASURE_CUMULATIVE : MEASURE_SELF, err))
        return false;
    diff_write(comparison, &run->query->output);
    return true;
}

#define END OUTPUT_FORMAT_COUNT
static const struct report reports[] = {
    {"top", OPTIONS_REPORT | OPTIONS_TOP, {AS_TEXT, AS_JSON, AS_CSV, END}, write_top},
    {"folded", OPTIONS_REPORT, {AS_TEXT, END}, write_folded},
    {"flame", OPTIONS_REPORT, {AS_HTML, AS_JSON, END}, write_flame},
    {"tree", OPTIONS_REPORT, {AS_JSON, END}, write_tree, .prefers_time = true},
    {"graph", OPTIONS_REPORT | OPTIONS_GRAPH, {AS_DOT, AS_SVG, END}, write_graph},
    {"timeline", OPTIONS_REPORT | OPTIONS_TIMELINE, {AS_TEXT, AS_JSON, AS_CSV, END}, write_timeline},
    {"export", OPTIONS_REPORT, {AS_PPROF, AS_DB, END}, write_export, .prefers_time = true, .takes_values = true},
    {"diff", OPTIONS_REPORT | OPTIONS_DIFF, {AS_TEXT, AS_JSON, AS_CSV, END}, write_diff, .prefers_time = true},
};

const struct report *report_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(reports); i++)
        if (strcmp(reports[i].name, name) == 0)
            return &reports[i];
    return NULL;
}

static bool resolve_base(struct report_run *run, struct error *err)
{
    struct report_request *query = run->query;
    struct scope *base = &run->other_scope, *now = &run->scope;
    bool is_empty = run->is_empty;

    query->base.event = now->filter.event;
    query->base.use_counts = query->selection.use_counts;
    query->base.prefers_time = true;
    if (!is_empty && !dataset_resolve(run->base_dataset, &query->base, base, &is_empty, err))
        return false;
    if (is_empty) {
        const struct selection *empty = run->is_empty ? &query->selection : &query->base;
        run->is_empty = true;
        return error_set(err, ERROR_INPUT, "the %s has no %s%sdata (%s), so there is nothing to compare",
                         empty == &query->base ? "base" : "selection", empty->event ? empty->event : "",
                         empty->event ? " " : "", time_range_label(empty->range).text);
    }
    return (base->kind == now->kind && strcmp(base->unit, now->unit) == 0) ||
           error_set(err, ERROR_INPUT,
                     "%s: the base is a %s in %s and the selection a %s in %s, which cannot be compared",
                     now->filter.event, kind_names[base->kind], base->unit, kind_names[now->kind], now->unit);
}

static bool resolve_allocations(struct report_run *run, struct error *err)
{
    struct selection *allocations = &run->query->base;
    bool is_empty;

    allocations->event = EVENT_ALLOC;
    if (!dataset_resolve(run->dataset, allocations, &run->other_scope, &is_empty, err))
        return false;
    run->is_empty &= is_empty;
    return true;
}

static bool check_unit(const struct report_run *run, struct error *err)
{
    const char *wanted = run->query->output.unit;
    const struct unit *shown = unit_find(wanted), *stored = unit_find(run->scope.unit);

    return !shown || run->is_empty || (stored && stored->family == shown->family) ||
           error_set(err, ERROR_INPUT, "--unit: %s is in %s, which cannot be shown in %s", run->scope.filter.event,
                     run->scope.unit, wanted);
}

static bool resolve(const struct report *report, struct report_run *run, struct error *err)
{
    const struct report_options *options = run->query->options;
    struct selection *selection = &run->query->selection;

    if (options->sample_index && !dataset_choose_column(run->dataset, options->sample_index, selection, err))
        return false;
    selection->prefers_time = report->prefers_time;
    run->wanted_counts = selection->use_counts;
    if (options->heap_columns || report->takes_values)
        selection->use_counts = false;
    if (options->heap_columns)
        selection->event = EVENT_HEAP;
    return dataset_resolve(run->dataset, selection, &run->scope, &run->is_empty, err) &&
           (!options->heap_columns || resolve_allocations(run, err)) &&
           (!(report->option_groups & OPTIONS_DIFF) || resolve_base(run, err)) && check_unit(run, err) &&
           dataset_gaps(run->dataset, &run->scope, MAX_GAPS, &run->gaps, err);
}

bool report_make(const struct report *report, struct report_run *run, struct error *err)
{
    struct arena *arena = &run->dataset->arena;

    if (!resolve(report, run, err) || !view_init(&run->view, &run->query->view, arena, err))
        return false;
    if (run->is_empty && run->query->output.format == AS_TEXT)
        return true;
    return report->write(run, err) && arena_check(arena, err);
}

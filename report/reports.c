/* report/reports.c: lists the reports, and holds the steps between a request and a report's own work.
 *
 * A report first resolves its selection against the dataset's catalog, which fixes the event, kind and unit. It then
 * reads that scope through a walk, and writes what the walk has added up. */
#include "report/reports.h"

#include "core/threads.h"
#include "query/metric_steps.h"
#include "report/remarks.h"

/* A report on too many groups keeps this many of them apart. With no memory limit, --limit can raise that. */
#define KEPT_GROUPS 30
/* Under a memory limit, the sum of the magnitudes of stacks comes from a tree of at most this size. */
#define NEGATIVE_MAX_NODES 200000

/* The table of reports. Each is defined in a file of this folder. */
#define FOR_EACH_REPORT(ROW) \
    ROW(explain_report)      \
    ROW(top_report)          \
    ROW(flame_report)        \
    ROW(graph_report)        \
    ROW(timeline_report)     \
    ROW(diff_report)         \
    ROW(folded_report)       \
    ROW(export_report)       \
    ROW(tree_report)         \
    ROW(series_report)       \
    ROW(keys_report)         \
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

static bool run_once(const struct report *report, struct report_run *run, struct error *err)
{
    return report->run(run, err) && arena_check(&run->dataset->arena, err) &&
           arena_check(&run->dataset->answer_arena, err);
}

/* Whether a run has failed because of the memory that its own answer takes. */
static bool has_outgrown_memory(const struct report_run *run, const struct error *err)
{
    const struct arena *arena = &run->dataset->answer_arena;

    return arena->limit_bytes && (arena->failure == ARENA_OVER_LIMIT ||
                                  (err->kind == ERROR_MEMORY && arena->used_bytes > arena->limit_bytes / 4));
}

bool report_make(const struct report *report, struct report_run *run, struct error *err)
{
    struct grouping_options *groups = &run->request->view.groups;
    size_t limit = run->request->output.limit;

    ASSERT_MAY_BLOCK();
    if (groups->key_count && (limit || run->dataset->arena.limit_bytes))
        groups->crowded_above = run->dataset->arena.limit_bytes ? KEPT_GROUPS : MAX(limit, KEPT_GROUPS);

    bool ok = run_once(report, run, err);
    if (ok && run->view.grouping.is_crowded) {
        grouping_narrow(&run->view.grouping, groups, &run->request->arena);
        arena_release(&run->dataset->answer_arena);
        ok = arena_check(&run->request->arena, err) && run_once(report, run, err);
    }
    if (!ok && run->lists_every_stack && has_outgrown_memory(run, err))
        error_set(err, ERROR_INPUT,
                  "listing every stack needs more memory than memory_limit leaves for a query; set max_nodes, as in "
                  "max_nodes=%d, or use the command line, which has no limit",
                  OVERVIEW_MAX_NODES);
    return ok;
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

static bool add_facts(struct dataset *dataset, struct scope *scope, struct error *err)
{
    scope->facts = process_facts_read(dataset, scope, err);
    if (!scope->facts)
        return false;
    scope->rate_is_cores &= !scope->facts->is_thread_time;
    scope->remarks = remarks_make(scope, &dataset->arena);
    return true;
}

static bool add_facts_of_run(struct report_run *run, bool has_base, struct error *err)
{
    if (!add_facts(run->dataset, &run->scope, err) ||
        (has_base && !add_facts(run->base_dataset, &run->other_scope, err)))
        return false;

    /* An empty report has no heading, and a pause may be just why it is empty. */
    const char *pauses = run->is_empty ? remark_on_pauses(run->scope.facts, &run->dataset->arena) : NULL;
    if (pauses)
        scope_add_note(&run->scope, "%s", pauses);
    return true;
}

bool report_resolve(struct report_run *run, struct resolve_rules rules, struct error *err)
{
    const char *sample_index = run->request->options->sample_index;
    struct selection *selection = &run->request->selection;

    if (sample_index && !dataset_choose_column(run->dataset, sample_index, selection, err))
        return false;
    selection->prefers_time = rules.prefers_time || run->request->options->prefer_time;
    selection->wants_steps = rules.wants_steps;
    run->wants_counts = selection->use_counts;
    if (rules.reads_values)
        selection->use_counts = false;
    if (!(rules.metric ? metric_scope_resolve(run->dataset, selection, rules.metric, &run->scope, &run->is_empty, err)
                       : resolve_selection(run->dataset, selection, &run->scope, &run->is_empty, err)))
        return false;
    if (rules.resolve_other && !rules.resolve_other(run, err))
        return false;
    if (!rules.has_no_heading && !add_facts_of_run(run, rules.other_is_base, err))
        return false;
    return check_unit(run, err) && dataset_gaps(run->dataset, &run->scope, REPORT_MAX_GAPS, &run->gaps, err) &&
           view_init(&run->view, &run->request->view, &run->dataset->answer_arena, err);
}

void report_finish_walk(struct report_run *run, const struct dataset *dataset, struct walk *walk)
{
    size_t damaged_count = dataset->reader ? reader_damaged_count(dataset->reader) : 0;

    walk_finish(walk);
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
    if (walk->scope != &run->scope || run->is_empty || walk->has_samples)
        return;
    if (walk->scope->ids.values.count)
        scope_add_note(&run->scope,
                       "no sample in this range has that %s; a request that runs for less than the "
                       "sampling period often has none",
                       walk->scope->ids.key);
    else if (selector_has_deferred_keys(walk->scope->selection->selector))
        scope_add_note(&run->scope, "no sample has the values that --select asks for; `top --group-by KEY` lists them");
    else if (run->view.options->function)
        scope_add_note(&run->scope, "no stack has a function of exactly that name; --focus takes a part of one");
}

bool report_read(struct report_run *run, struct dataset *dataset, struct walk *walk, struct error *err)
{
    if (!dataset_read(dataset, walk->scope, &walk->consumer, err))
        return false;
    report_finish_walk(run, dataset, walk);
    return arena_check(walk_arena(walk), err);
}

static void note_pruning(struct report_run *run, const struct summary *summary)
{
    const char *error = !summary->max_error
                            ? "all widths are exact"
                            : arena_printf(summary_arena(summary), "the total is exact, and a frame lacks at most %s",
                                           unit_label((double)summary->max_error, run->scope.unit, "auto").text);

    scope_add_note(&run->scope,
                   "the tree is pruned to at most %zu frames, with the rest under " FRAME_OTHER
                   "; %s. --path shows more of one subtree, and --max-nodes 0 shows all",
                   summary->shape.max_nodes, error);
}

bool report_summarize(struct report_run *run, struct summary *summary, struct error *err)
{
    run->lists_every_stack = !run->request->shape.max_nodes;
    summary_init(summary, &run->scope, &run->view, run->request->shape);
    if (!report_read(run, run->dataset, &summary->walk, err) || !summary_finish(summary, err))
        return false;
    if (summary->is_pruned)
        note_pruning(run, summary);
    if (summary->shape.path && !summary->rows.count && !run->is_empty)
        scope_add_note(&run->scope, "no stack starts with that path; it needs whole names, from the root on");
    return true;
}

/* Percentages refer to the sum of the magnitudes of the stacks. With negative values, only a summary can tell that. */
bool report_rank(struct report_run *run, const struct scope *scope, struct ranking *ranking, struct error *err)
{
    struct summary summary;

    ranking_init(ranking, scope, &run->view);
    if (!report_read(run, run->dataset, &ranking->walk, err))
        return false;
    if (!ranking->walk.has_negative || run->view.grouping.is_crowded)
        return true;
    summary_init(&summary, scope, &run->view,
                 (struct tree_shape){run->dataset->arena.limit_bytes ? NEGATIVE_MAX_NODES : 0});
    if (!report_read(run, run->dataset, &summary.walk, err) || !summary_finish(&summary, err))
        return false;
    ranking->walk.absolute_total = summary.walk.absolute_total;
    return true;
}

static bool has_other_group(const struct grouping *grouping)
{
    for (uint32_t group = 1; group <= grouping->groups.count; group++)
        for (size_t i = 0; i < grouping->options->key_count; i++)
            if (strcmp(group_value(grouping, group, i), LABEL_OTHER) == 0)
                return true;
    return false;
}

void report_check_groups(struct report_run *run, const struct walk *walk)
{
    const struct grouping *grouping = &run->view.grouping;

    for (size_t i = 0; walk->has_samples && i < grouping->options->key_count; i++) {
        const char *key = grouping->options->keys[i];
        /* The note on thinned data says already that it has no threads. */
        if (!key_was_found(&grouping->found_keys, key) &&
            (!key_is_about_threads(key) || time_range_is_inverted(walk->thinned)))
            scope_add_note(&run->scope, "%s", key_warning(&grouping->found_keys, key));
    }
    if (grouping->options->kept_count)
        scope_add_note(&run->scope,
                       "there are too many groups to keep apart, so all but the largest %zu are " LABEL_OTHER,
                       grouping->options->kept_count);
    else if (has_other_group(grouping))
        scope_add_note(&run->scope, "the group " LABEL_OTHER " has the values that were too many to keep apart");
}

/* report/diff.c: the `diff` report, which compares a selection with a base, as text, JSON or CSV.
 *
 * The selection decides the event, and the base must have that event in the same kind and unit. Both are read through
 * one view, so a function has the same frame on either side. query/comparison.c does the arithmetic. */
#include <inttypes.h>
#include <math.h>

#include "core/text.h"
#include "report/columns.h"
#include "report/heading.h"
#include "report/reports.h"
#include "report/sentences.h"

enum { BY_SHARE };

static const struct option diff_options[] = {
    {OPTIONS_REPORT, "--by-share", REPORT_FLAG(own_flags[BY_SHARE]), "compare shares of the total, and not rates"},
    {0},
};

static const char *const measure_names[MEASURE_KIND_COUNT] = {"self", "cum"};

/* A level is a share if that was asked for. Otherwise it is a rate if the event is a delta, and else a mean. */
static const char *level_text(const struct comparison *comparison, const struct output *output, double level)
{
    const struct scope *scope = comparison->now.walk.scope;
    struct arena *arena = comparison->now.walk.view->tree.arena;

    if (level == 0)
        return "0";
    if (comparison->now.measures_shares)
        return arena_printf(arena, "%.2f%%", 100 * level);
    if (scope->kind == KIND_DELTA)
        return arena_printf(arena, "%s", output_rate_label(scope, level).text);
    return arena_printf(arena, "%s", unit_label(level, scope->unit, output->unit).text);
}

/* The text always ends in two characters for the mark, so that the percentages line up. */
static const char *growth_text(const struct change *change, struct arena *arena)
{
    const char *mark = change->is_marked ? " *" : "  ";

    if (change->base == 0)
        return arena_printf(arena, "%s%s", change->now == 0 ? "" : "new", mark);
    return arena_printf(arena, "%+.0f%%%s", 100 * (change->now - change->base) / fabs(change->base), mark);
}

static void write_side(const char *name, const struct side *side, const struct output *output)
{
    fprintf(output->out, "%s: ", name);
    text_print(output->out, heading_title(side->walk.scope, &side->walk.observation, side->walk.view->tree.arena), 0);
    fprintf(output->out, "; %" PRId64 " window%s\n", side->window_count, side->window_count == 1 ? "" : "s");
    heading_write_remarks(side->walk.scope, "      ", output->out);
}

static const char *cause_text(const struct comparison *comparison, const struct output *output,
                              const struct compared_cause *cause)
{
    const struct view *view = comparison->now.walk.view;
    const struct change *change = &cause->row.changes[cause->kind];
    struct arena *arena = view->tree.arena;
    const char *base = level_text(comparison, output, change->base), *now = level_text(comparison, output, change->now);
    const char *name = arena_printf(arena, "%s%s%s%s", view_label(view, cause->row.key.frame),
                                    cause->kind == MEASURE_SELF ? " itself" : "", cause->row.key.group ? " in " : "",
                                    group_name(&view->grouping, cause->row.key.group));
    const char *text;

    if (change->base == 0)
        text = arena_printf(arena, "%s is new, and takes %s", name, now);
    else if (change->base < 0 || change->now < 0)
        text = arena_printf(arena, "%s went from %s to %s", name, base, now);
    else if (change->now == 0)
        text = arena_printf(arena, "%s is gone, and took %s", name, base);
    else
        text = arena_printf(arena, "%s %s against the rest, and went from %s to %s", name,
                            phrase_for_factor(change->now / comparison_expected(comparison, change), arena), base, now);
    if (!comparison->now.measures_shares && !cause->row.key.group && change->now > 0 &&
        comparison->total.now >= change->now)
        text = arena_printf(arena, "%s, or %.0f%% of the total", text, 100 * change->now / comparison->total.now);
    return arena_printf(arena, "%s.%s", text,
                        sentence_on_calls(cause->caller ? view_label(view, cause->caller) : NULL,
                                          cause->callee ? view_label(view, cause->callee) : NULL, arena));
}

/* Returns NULL unless everything has changed. */
static const char *everything_text(const struct comparison *comparison)
{
    struct arena *arena = comparison->now.walk.view->tree.arena;

    if (!comparison->is_factor_marked || comparison->now.measures_shares)
        return NULL;
    return arena_printf(arena, "Everything %s, as it does when the load or the speed of the host changes.%s",
                        phrase_for_factor(comparison->common_factor, arena),
                        comparison->causes.count ? " Against that:" : "");
}

static void write_findings(const struct comparison *comparison, const struct output *output)
{
    const char *everything = everything_text(comparison);

    if (everything)
        fprintf(output->out, "%s\n", everything);
    for (size_t i = 0; i < comparison->causes.count; i++) {
        text_print(output->out, cause_text(comparison, output, &comparison->causes.items[i]), 0);
        fputc('\n', output->out);
    }
}

static void write_footnote(const struct comparison *comparison, FILE *out)
{
    if (!comparison->test_count)
        fputs("No change is marked: each side needs at least 3 windows to show how much it varies.\n", out);
    else
        fprintf(out, "* exceeds %s, and for a function, is a move against the rest. Values are %s.\n",
                MIN(comparison->base.window_count, comparison->now.window_count) < STATISTICS_LEAST_WINDOWS
                    ? "the noise of sampling (there are too few windows to show more)"
                : comparison->now.measures_hours ? "the variation between hours"
                                                 : "the variation between windows",
                comparison->now.measures_shares ? "shares of the total" : "for one instance");
}

/* Only a table of groups has a column for them. */
static void add_text_names(struct columns *table, const struct view *view, const char *group, const char *name)
{
    if (grouping_has_groups(&view->grouping))
        columns_add(table, &group, 1);
    columns_add(table, &name, 1);
}

static void add_text_row(struct columns *table, const struct comparison *comparison, const struct output *output,
                         const struct compared *row)
{
    const struct view *view = comparison->now.walk.view;
    bool is_total = row->key.frame == COMPARISON_TOTAL;

    for (const struct change *change = row->changes; change < row->changes + MEASURE_KIND_COUNT; change++) {
        if (is_total && change == &row->changes[MEASURE_SELF])
            COLUMNS_ADD(table, "", "", "");
        else
            COLUMNS_ADD(table, level_text(comparison, output, change->base),
                        level_text(comparison, output, change->now), growth_text(change, table->arena));
    }
    add_text_names(table, view, group_name(&view->grouping, row->key.group),
                   is_total ? "[total]" : view_label(view, row->key.frame));
}

/* Adds the total and the first rows of each of the first groups. Returns how many rows of functions those are. */
static size_t add_text_groups(struct columns *table, const struct comparison *comparison, const struct output *output)
{
    size_t group_count = output_row_count(output, comparison->groups.count), added = 0;
    struct rows_by_group lists;

    if (!rows_by_group_init(&lists, &comparison->now.walk.view->grouping, comparison->rows.items,
                            comparison->rows.count, sizeof *comparison->rows.items))
        return 0;
    for (size_t i = 0; i < group_count; i++) {
        const struct compared *total = &comparison->groups.items[i];
        size_t left = output_rows_per_group(output, group_count);
        add_text_row(table, comparison, output, total);
        for (uint32_t row = lists.first[total->key.group]; row != NO_ID && left; row = lists.next[row], left--, added++)
            add_text_row(table, comparison, output, &comparison->rows.items[row]);
    }
    return added;
}

static void write_text(const struct comparison *comparison, const char *group_by, const struct output *output)
{
    const struct view *view = comparison->now.walk.view;
    struct columns table = {.arena = view->tree.arena, .alignments = group_by ? "rrrrrrll" : "rrrrrrl"};
    size_t shown = output_row_count(output, comparison->rows.count);

    write_side("Base", &comparison->base, output);
    write_side("Now ", &comparison->now, output);
    write_findings(comparison, output);
    COLUMNS_ADD(&table, "self: base", "now", "change  ", "cum: base", "now", "change  ");
    add_text_names(&table, view, group_by, "function");
    add_text_row(&table, comparison, output, &(struct compared){.changes[MEASURE_CUMULATIVE] = comparison->total});
    if (group_by)
        shown = add_text_groups(&table, comparison, output);
    for (size_t i = 0; !group_by && i < shown; i++)
        add_text_row(&table, comparison, output, &comparison->rows.items[i]);
    columns_write(&table, output->out);
    output_write_rest(output, comparison->rows.count - shown);
    write_footnote(comparison, output->out);
}

/* Converts a level to the unit in which JSON and CSV give it. */
static double level_number(const struct comparison *comparison, double level)
{
    const struct scope *scope = comparison->now.walk.scope;

    return scope->kind == KIND_DELTA && !comparison->now.measures_shares ? level * output_rate(scope->unit, 1) : level;
}

static void write_json_p_value(struct json_writer *json, const char *key, double p_value)
{
    if (p_value >= 0)
        json_write_real(json, key, p_value, 3);
    else
        json_write_null(json, key);
}

static void write_json_change(struct json_writer *json, const char *key, const struct comparison *comparison,
                              const struct change *change)
{
    json_open_object(json, key);
    json_write_real(json, "base", level_number(comparison, change->base), 9);
    json_write_real(json, "now", level_number(comparison, change->now), 9);
    write_json_p_value(json, "p_value", change->p_value);
    if (change != &comparison->total)
        write_json_p_value(json, "share_p_value", change->share_p_value);
    json_write_bool(json, "significant", change->is_marked);
    json_close_object(json);
}

static void write_json_side(struct json_writer *json, const char *key, const struct side *side,
                            const struct output *output)
{
    json_open_object(json, key);
    heading_write_scope_json(json, side->walk.scope, &side->walk.observation, output);
    json_write_integer(json, "windows", side->window_count);
    json_close_object(json);
}

static void write_json_findings(struct json_writer *json, const struct comparison *comparison,
                                const struct output *output)
{
    const struct view *view = comparison->now.walk.view;

    json_open_object(json, "everything");
    json_write_real(json, "factor", comparison->common_factor, 4);
    json_write_bool(json, "significant", comparison->is_factor_marked);
    json_write_string(json, "summary", everything_text(comparison));
    json_close_object(json);
    json_open_array(json, "findings");
    for (size_t i = 0; i < comparison->causes.count; i++) {
        const struct compared_cause *cause = &comparison->causes.items[i];
        json_open_row(json);
        json_write_string(json, "function", view_label(view, cause->row.key.frame));
        if (cause->row.key.group)
            json_write_string(json, "group", group_name(&view->grouping, cause->row.key.group));
        json_write_string(json, "summary", cause_text(comparison, output, cause));
        json_write_string(json, "measure", measure_names[cause->kind]);
        json_write_string(json, "caller", cause->caller ? view_label(view, cause->caller) : NULL);
        json_write_string(json, "callee", cause->callee ? view_label(view, cause->callee) : NULL);
        json_write_real(json, "base", level_number(comparison, cause->row.changes[cause->kind].base), 9);
        json_write_real(json, "now", level_number(comparison, cause->row.changes[cause->kind].now), 9);
        json_write_integer(json, "folded", (int64_t)cause->folded_count);
        json_close_object(json);
    }
    json_close_array(json);
}

static bool write_json(const struct comparison *comparison, const struct output *output, struct error *err)
{
    const struct scope *scope = comparison->now.walk.scope;
    const struct grouping *grouping = &comparison->now.walk.view->grouping;
    struct json_writer json = {output->out};

    json_open_object(&json, NULL);
    json_write_string(&json, "unit",
                      comparison->now.measures_shares ? "share"
                      : scope->kind == KIND_DELTA     ? output_rate_unit(scope)
                                                      : scope->unit);
    write_json_side(&json, "base", &comparison->base, output);
    write_json_side(&json, "now", &comparison->now, output);
    write_json_change(&json, "total", comparison, &comparison->total);
    json_write_integer(&json, "tests", (int64_t)comparison->test_count);
    write_json_findings(&json, comparison, output);
    json_open_array(&json, "by_group");
    for (size_t i = 0; i < comparison->groups.count; i++) {
        const struct compared *group = &comparison->groups.items[i];
        json_open_row(&json);
        output_group_json(&json, grouping, group->key.group);
        write_json_change(&json, "total", comparison, &group->changes[MEASURE_CUMULATIVE]);
        json_close_object(&json);
    }
    json_close_array(&json);
    json_open_array(&json, "rows");
    for (size_t i = 0; i < output_row_count(output, comparison->rows.count); i++) {
        const struct compared *row = &comparison->rows.items[i];
        json_open_row(&json);
        json_write_string(&json, "name", view_label(comparison->now.walk.view, row->key.frame));
        if (row->key.group)
            json_write_string(&json, "group", group_name(grouping, row->key.group));
        for (size_t kind = 0; kind < MEASURE_KIND_COUNT; kind++)
            write_json_change(&json, measure_names[kind], comparison, &row->changes[kind]);
        json_close_object(&json);
    }
    json_close_array(&json);
    return json_finish(&json, err);
}

static void write_csv(const struct comparison *comparison, const struct output *output)
{
    const struct grouping *grouping = &comparison->now.walk.view->grouping;
    FILE *out = output->out;

    fputs(grouping_has_groups(grouping) ? "name,group" : "name", out);
    fputs(",self_base,self_now,self_p_value,self_significant,cum_base,cum_now,cum_p_value,cum_significant\n", out);
    for (size_t i = 0; i < output_row_count(output, comparison->rows.count); i++) {
        const struct compared *row = &comparison->rows.items[i];
        csv_write_field(out, view_label(comparison->now.walk.view, row->key.frame));
        if (row->key.group) {
            fputc(',', out);
            csv_write_field(out, group_name(grouping, row->key.group));
        }
        for (const struct change *change = row->changes; change < row->changes + MEASURE_KIND_COUNT; change++) {
            fprintf(out, ",%.9g,%.9g,", level_number(comparison, change->base), level_number(comparison, change->now));
            if (change->p_value >= 0)
                fprintf(out, "%.3g", change->p_value);
            fputs(change->is_marked ? ",true" : ",false", out);
        }
        fputc('\n', out);
    }
}

static bool refuse_empty(const char *side, const struct selection *selection, struct error *err)
{
    return error_set(err, ERROR_INPUT, "the %s has no %s%sdata (%s), so there is nothing to compare", side,
                     selection->event ? selection->event : "", selection->event ? " " : "",
                     time_range_label(selection->range).text);
}

/* Whether the range of an empty scope has windows that say that a recording went on, and had no such event. */
static bool was_observed(const struct scope *scope, const struct profile *catalog)
{
    for (size_t i = 0; scope->kind == KIND_DELTA && i < catalog->windows.count; i++) {
        const struct window *window = &catalog->windows.items[i];
        if (window->idle && time_range_length_ms(time_range_overlap(window_span(window), scope->selection->range)) &&
            scope->filter.includes(&scope->filter, catalog, profile_window_series(catalog, i)))
            return true;
    }
    return false;
}

static bool resolve_base(struct report_run *run, struct error *err)
{
    struct report_request *request = run->request;
    struct scope *base = &run->other_scope, *now = &run->scope;
    bool is_base_empty;

    if (run->is_empty)
        return refuse_empty("selection", &request->selection, err) || (*now->note && error_wrap(err, "%s", now->note));
    request->base.event = now->filter.event;
    request->base.use_counts = request->selection.use_counts;
    request->base.prefers_time = true;
    if (!resolve_selection(run->base_dataset, &request->base, base, &is_base_empty, err))
        return false;

    const struct profile *catalog = dataset_catalog(run->base_dataset, request->base.range, base->filter.service, err);
    if (!catalog)
        return false;
    if (is_base_empty && !was_observed(base, catalog)) {
        run->is_empty = true;
        return refuse_empty("base", &request->base, err);
    }
    if (is_base_empty) /* Nothing happened in it, which is as good as a rate of 0. */
        base->unit = now->unit;
    if (base->kind != now->kind || strcmp(base->unit, now->unit) != 0)
        return error_set(err, ERROR_INPUT,
                         "%s: the base is a %s in %s and the selection a %s in %s, which cannot be compared",
                         now->filter.event, kind_names[base->kind], base->unit, kind_names[now->kind], now->unit);
    return true;
}

static bool prepare_diff(struct report_request *request, struct error *err)
{
    request->ignores_mean = true;
    return true;
}

/* A side is read a second time only if something has moved towards it. */
static bool find_causes(struct report_run *run, enum direction direction, struct error *err)
{
    struct summary tree;

    if (!comparison_has_moved(&run->comparison, direction))
        return true;
    summary_init(&tree, direction == GREW ? &run->scope : &run->other_scope, &run->view,
                 (struct tree_shape){OVERVIEW_MAX_NODES});
    if (!report_read(run, direction == GREW ? run->dataset : run->base_dataset, &tree.walk, err) ||
        !summary_finish(&tree, err))
        return false;
    comparison_add_causes(&run->comparison, direction, &tree);
    return arena_check(summary_arena(&tree), err);
}

static bool run_diff(struct report_run *run, struct error *err)
{
    const struct output *output = &run->request->output;
    struct comparison *comparison = &run->comparison;

    if (!report_resolve(
            run, (struct resolve_rules){.prefers_time = true, .other_is_base = true, .resolve_other = resolve_base},
            err))
        return false;
    run->scope.rate_is_cores &= run->other_scope.rate_is_cores;
    comparison_init(comparison, &run->other_scope, &run->scope, &run->view, run->request->options->own_flags[BY_SHARE]);
    if (!comparison_plan(comparison, run->base_dataset, run->dataset, err) ||
        !report_read(run, run->base_dataset, &comparison->base.walk, err) ||
        !report_read(run, run->dataset, &comparison->now.walk, err))
        return false;
    if (run->view.grouping.is_crowded)
        return true;
    if (!comparison_finish(comparison, err) || !find_causes(run, GREW, err) || !find_causes(run, FELL, err))
        return false;
    if (run->view.grouping.is_crowded)
        return true;
    comparison_sort(comparison, output->by_cumulative ? MEASURE_CUMULATIVE : MEASURE_SELF);
    report_check_groups(run, &comparison->now.walk);
    if (output->format == AS_JSON)
        return write_json(comparison, output, err);
    if (output->format == AS_CSV)
        write_csv(comparison, output);
    else
        write_text(comparison, run->request->options->group_by, output);
    return true;
}

const struct report diff_report = {
    .name = "diff",
    .help = "Compare two ranges, selections or files",
    .option_groups = OPTIONS_BASE | OPTIONS_FAIL_ABOVE | OPTIONS_GROUPS | OPTIONS_SORT | OPTIONS_LIMIT,
    .options = diff_options,
    .formats = {AS_TEXT, AS_JSON, AS_CSV, END_OF_FORMATS},
    .prepare = prepare_diff,
    .run = run_diff,
};

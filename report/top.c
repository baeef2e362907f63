/* report/top.c: the `top` report, which lists the functions that cost most, as text, JSON or CSV.
 *
 * The rows come from a flat summary where that is possible, because it does not merge stacks. Otherwise they come from
 * a full summary. With --heap-columns there are two summaries, of the heap and of allocations, shown side by side. All
 * three cases fill in a `struct table`, from which each format is written. */
#include <stdlib.h>

#include "core/text.h"
#include "query/flat_summary.h"
#include "report/heading.h"
#include "report/reports.h"

#define NO_GROUP "[none]"

enum { HEAP_COLUMNS };

static const struct option top_options[] = {
    {OPTIONS_REPORT, "--group-by", REPORT_TEXT("KEY", group_by),
     "split by service, instance, thread, a label or an attribute"},
    {OPTIONS_REPORT, "--heap-columns", REPORT_FLAG(own_flags[HEAP_COLUMNS]),
     "live and allocated objects and bytes, side by side"},
    {0},
};

/* A column of numbers. A plain table has one, with no name; a heap table has four. */
struct column_spec {
    const char *name;
    size_t summary; /* It is the index of the summary that the numbers come from. */
    bool is_count;  /* The column shows counts, and not values. */
};

static const struct column_spec plain_column = {""};
static const struct column_spec heap_columns[] = {
    {"inuse_objects", .summary = 0, .is_count = true},
    {"inuse_space", .summary = 0},
    {"alloc_objects", .summary = 1, .is_count = true},
    {"alloc_space", .summary = 1},
};

struct group_total {
    uint64_t name; /* It is a string of the view's tree, widened to the size of a table's key. */
    struct amount amount;
};

struct table {
    const struct summary *summaries;
    size_t summary_count;
    const struct column_spec *columns;
    size_t column_count;
    const struct output *output;
    ranked_array rows;
    TABLE(struct group_total) groups;
};

static const char *unit_of(const struct table *table, const struct column_spec *column)
{
    return column->is_count ? "count" : table->summaries[column->summary].scope->unit;
}

/* `amounts` has one amount for each summary. */
static int64_t cell(const struct table *table, const struct column_spec *column, const struct amount *amounts)
{
    return column->is_count ? amounts[column->summary].count : output_value(table->output, amounts[column->summary]);
}

static int64_t column_total(const struct table *table, const struct column_spec *column)
{
    const struct amount totals[] = {table->summaries[0].absolute_total,
                                    table->summaries[table->summary_count - 1].absolute_total};

    return cell(table, column, totals);
}

static const char *group_name(const struct table *table, uint64_t group)
{
    return group ? call_tree_string(summary_tree(table->summaries), (uint32_t)group) : NO_GROUP;
}

static int compare_groups(const void *left, const void *right, void *table)
{
    const struct group_total *a = left, *b = right;

    return a->amount.value != b->amount.value ? COMPARE(b->amount.value, a->amount.value)
                                              : strcmp(group_name(table, a->name), group_name(table, b->name));
}

/* Sums the first summary by group, and puts the largest group first. */
static void add_up_groups(struct table *table)
{
    const struct summary *summary = table->summaries;

    for (size_t i = 0; summary->group_by && i < summary->rows.count; i++) {
        uint64_t name = summary->rows.items[i].key.group;
        uint32_t id = table_intern(summary->arena, &table->groups, &name);
        if (id != NO_ID)
            amount_add(&table->groups.items[id].amount, summary->rows.items[i].amount);
    }
    if (table->groups.count)
        qsort_r(table->groups.items, table->groups.count, sizeof *table->groups.items, compare_groups, table);
}

static void write_text_cell(const struct table *table, const struct column_spec *column, int64_t value, int width)
{
    fprintf(table->output->out, "%*s %7s", width, output_label(table->output, unit_of(table, column), value).text,
            unit_percentage(value, column_total(table, column)).text);
}

static void write_text_groups(const struct table *table)
{
    size_t shown = output_row_count(table->output, table->groups.count);
    FILE *out = table->output->out;

    fprintf(out, "%10s %7s  ", "total", "share");
    text_print(out, table->summaries->group_by, 0);
    fputc('\n', out);
    for (size_t i = 0; i < table->groups.count && i < shown; i++) {
        write_text_cell(table, &plain_column, output_value(table->output, table->groups.items[i].amount), 10);
        fputs("  ", out);
        text_print(out, group_name(table, table->groups.items[i].name), 0);
        fputc('\n', out);
    }
    output_write_omitted(table->output, table->groups.count);
    fputc('\n', out);
}

/* `running` is the sum of the self values of the rows so far, for the sum% column. */
static void write_text_numbers(const struct table *table, const struct ranked *row, int64_t *running)
{
    const struct column_spec *column = table->columns;
    FILE *out = table->output->out;

    if (table->column_count > 1) {
        for (; column < table->columns + table->column_count; column++)
            write_text_cell(table, column,
                            cell(table, column, table->output->by_cumulative ? row->cumulative : row->self), 14);
        return;
    }
    *running = add_saturating(*running, cell(table, column, row->self));
    write_text_cell(table, column, cell(table, column, row->self), 10);
    fprintf(out, " %7s ", unit_percentage(*running, column_total(table, column)).text);
    write_text_cell(table, column, cell(table, column, row->cumulative), 10);
}

static void write_text_names(const struct table *table, const char *group, size_t group_width, const char *name)
{
    FILE *out = table->output->out;

    if (table->summaries->group_by) {
        fputs("  ", out);
        text_print(out, group, group_width);
    }
    fputs("  ", out);
    text_print(out, name, 0);
    fputc('\n', out);
}

static void write_text(const struct table *table)
{
    static const char *const titles[] = {"function", "line", "address"};
    const struct summary *summary = table->summaries;
    const struct output *output = table->output;
    size_t shown = output_row_count(output, table->rows.count), group_width = 0;
    int64_t running = 0;

    for (size_t i = 0; i < table->summary_count; i++)
        heading_write_text(&table->summaries[i], output);
    if (summary->group_by) {
        write_text_groups(table);
        group_width = text_width(summary->group_by);
        for (size_t i = 0; i < shown; i++)
            group_width = MAX(group_width, text_width(group_name(table, table->rows.items[i].key.group)));
    }
    if (table->column_count == 1)
        fprintf(output->out, "%10s %7s %7s %10s %7s", "self", "self%", "sum%", "cum", "cum%");
    for (size_t i = 0; table->column_count > 1 && i < table->column_count; i++)
        fprintf(output->out, "%14s %7s", table->columns[i].name, output->by_cumulative ? "cum%" : "self%");
    write_text_names(table, summary->group_by, group_width,
                     titles[MIN(summary->walk.view->options->detail, DETAIL_ADDRESS)]);
    for (size_t i = 0; i < shown; i++) {
        const struct ranked *row = &table->rows.items[i];
        write_text_numbers(table, row, &running);
        write_text_names(table, group_name(table, row->key.group), group_width,
                         view_label(summary->walk.view, row->key.frame));
    }
    output_write_omitted(output, table->rows.count);
}

/* In JSON and CSV, each column of a row becomes these four numbers. */
static const char *const number_names[] = {"self", "self_percent", "cum", "cum_percent"};

static struct label number_name(const struct column_spec *column, size_t number)
{
    struct label name;

    snprintf(name.text, sizeof name.text, "%s%s%s", column->name, *column->name ? "_" : "", number_names[number]);
    return name;
}

static struct label number_text(const struct table *table, const struct column_spec *column, const struct ranked *row,
                                size_t number)
{
    bool is_self = number < 2, is_percentage = number % 2 == 1;
    int64_t value = cell(table, column, is_self ? row->self : row->cumulative), total = column_total(table, column);
    struct label percentage;

    if (!is_percentage)
        return output_number(table->output, unit_of(table, column), value);
    snprintf(percentage.text, sizeof percentage.text, "%.6g", total ? 100 * (double)value / (double)total : 0);
    return percentage;
}

static void write_json_row(struct json_writer *json, const struct table *table, const struct ranked *row)
{
    const struct call_tree *tree = summary_tree(table->summaries);
    const struct frame *frame = &tree->frames.items[row->key.frame];
    enum detail detail = table->summaries->walk.view->options->detail;

    json_open_row(json);
    json_write_string(json, "name", call_tree_string(tree, frame->name));
    if (detail >= DETAIL_LINE) {
        json_write_string(json, "file", call_tree_string(tree, frame->file));
        json_write_integer(json, "line", frame->line);
    }
    if (detail >= DETAIL_ADDRESS) {
        struct label address;
        snprintf(address.text, sizeof address.text, "0x%llx", (unsigned long long)frame->address);
        json_write_string(json, "address", address.text);
    }
    if (table->summaries->group_by)
        json_write_string(json, "group", group_name(table, row->key.group));
    for (const struct column_spec *column = table->columns; column < table->columns + table->column_count; column++)
        for (size_t i = 0; i < COUNT_OF(number_names); i++)
            json_write_number(json, number_name(column, i).text, number_text(table, column, row, i).text);
    json_close_object(json);
}

static bool write_json(const struct table *table, struct error *err)
{
    const struct output *output = table->output;
    struct json_writer json = {output->out};

    json_open_object(&json, NULL);
    heading_write_json(&json, table->summaries, output);
    if (table->summary_count > 1) {
        json_open_object(&json, "alloc");
        heading_write_json(&json, &table->summaries[1], output);
        json_close_object(&json);
    }
    json_open_array(&json, "groups");
    for (size_t i = 0; i < table->groups.count; i++) {
        const struct group_total *group = &table->groups.items[i];
        int64_t total = output_value(output, group->amount);
        json_open_object(&json, NULL);
        json_write_string(&json, "name", group_name(table, group->name));
        json_write_number(&json, "total", output_number(output, table->summaries->scope->unit, total).text);
        json_close_object(&json);
    }
    json_close_array(&json);
    json_open_array(&json, "rows");
    for (size_t i = 0; i < output_row_count(output, table->rows.count); i++)
        write_json_row(&json, table, &table->rows.items[i]);
    json_close_array(&json);
    return json_finish(&json, err);
}

static void write_csv(const struct table *table)
{
    const struct summary *summary = table->summaries;
    const struct column_spec *columns_end = table->columns + table->column_count;
    FILE *out = table->output->out;

    fputs(summary->group_by ? "name,group" : "name", out);
    for (const struct column_spec *column = table->columns; column < columns_end; column++)
        for (size_t number = 0; number < COUNT_OF(number_names); number++)
            fprintf(out, ",%s", number_name(column, number).text);
    fputs(",unit\n", out);
    for (size_t i = 0; i < output_row_count(table->output, table->rows.count); i++) {
        const struct ranked *row = &table->rows.items[i];
        csv_write_field(out, view_label(summary->walk.view, row->key.frame));
        if (summary->group_by) {
            fputc(',', out);
            csv_write_field(out, group_name(table, row->key.group));
        }
        for (const struct column_spec *column = table->columns; column < columns_end; column++)
            for (size_t number = 0; number < COUNT_OF(number_names); number++)
                fprintf(out, ",%s", number_text(table, column, row, number).text);
        fputc(',', out);
        csv_write_field(out, output_unit(table->output, summary->scope->unit));
        fputc('\n', out);
    }
}

/* One summary makes a plain table, and two make a heap table. */
static bool write_table(const struct summary *summaries, size_t summary_count, ranked_array rows,
                        const struct output *output, struct error *err)
{
    bool is_plain = summary_count == 1;
    struct table table = {
        .summaries = summaries,
        .summary_count = summary_count,
        .columns = is_plain ? &plain_column : heap_columns,
        .column_count = is_plain ? 1 : COUNT_OF(heap_columns),
        .output = output,
        .rows = rows,
    };

    add_up_groups(&table);
    if (!arena_check(summaries->arena, err))
        return false;
    if (output->format == AS_JSON)
        return write_json(&table, err);
    if (output->format == AS_CSV)
        write_csv(&table);
    else
        write_text(&table);
    return true;
}

/* `top` has no base, so the request's base is a spare copy of the selection, which serves for the allocations. */
static bool resolve_allocations(struct report_run *run, struct error *err)
{
    struct selection *allocations = &run->request->base;
    bool is_empty;

    allocations->event = EVENT_ALLOC;
    if (!resolve_selection(run->dataset, allocations, &run->other_scope, &is_empty, err))
        return false;
    run->is_empty = run->is_empty && is_empty;
    return true;
}

static bool run_heap_columns(struct report_run *run, struct error *err)
{
    const struct output *output = &run->request->output;
    struct summary summaries[2];

    run->request->selection.event = EVENT_HEAP;
    if (!report_resolve(run, (struct resolve_rules){.reads_values = true, .resolve_other = resolve_allocations}, err))
        return false;
    if (report_is_blank(run))
        return true;
    return report_summarize(run, &run->scope, &summaries[0], err) &&
           report_summarize(run, &run->other_scope, &summaries[1], err) &&
           write_table(summaries, 2, ranking_make(summaries, 2, output_order(output)), output, err);
}

/* Whether the summary is grouped by thread, although none of its samples has one. */
static bool lacks_threads(const struct summary *summary)
{
    for (size_t i = 0; i < summary->rows.count; i++)
        if (summary->rows.items[i].key.group)
            return false;
    return summary->rows.count && summary->group_by && strcmp(summary->group_by, "thread") == 0;
}

static bool has_other_group(const struct summary *summary)
{
    for (size_t i = 0; summary->group_by && i < summary->rows.count; i++)
        if (strcmp(call_tree_string(summary_tree(summary), summary->rows.items[i].key.group), LABEL_OTHER) == 0)
            return true;
    return false;
}

static bool run_top(struct report_run *run, struct error *err)
{
    const struct report_options *options = run->request->options;
    const struct output *output = &run->request->output;
    struct flat_summary flat;
    struct summary summary;

    if (options->own_flags[HEAP_COLUMNS])
        return run_heap_columns(run, err);
    if (!report_resolve(run, (struct resolve_rules){0}, err))
        return false;
    if (report_is_blank(run))
        return true;
    if (!options->group_by && flat_summary_init(&flat, &run->scope, &run->view)) {
        if (!report_read(run, run->dataset, &run->scope, &flat.summary.walk, err))
            return false;
        /* Negative values show only during the reading. The data is then read again, into a full summary. */
        if (!flat.has_negative)
            return write_table(&flat.summary, 1, flat_summary_finish(&flat, output_order(output)), output, err);
    }
    if (!report_summarize(run, &run->scope, &summary, err))
        return false;
    if (has_other_group(&summary))
        scope_add_note(&run->scope, "the group " LABEL_OTHER " has the values that were too many to keep apart");
    if (lacks_threads(&summary) && time_range_is_inverted(summary.walk.thinned))
        scope_add_note(&run->scope,
                       "this data has no threads: only a jfr target with `threads: true` or --threads keeps them");
    return write_table(&summary, 1, ranking_make(&summary, 1, output_order(output)), output, err);
}

const struct report top_report = {
    .name = "top",
    .help = "List the functions that cost most",
    .option_groups = OPTIONS_SORT | OPTIONS_LIMIT,
    .options = top_options,
    .formats = {AS_TEXT, AS_JSON, AS_CSV, END_OF_FORMATS},
    .run = run_top,
};

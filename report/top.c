/* report/top.c: the `top` report, which lists the functions that cost most, as text, JSON or CSV.
 *
 * The rows come from a ranking. With --heap-columns there are two, of the heap and of allocations, shown side by side.
 * Both cases fill in a `struct table`, from which each format is written. */
#include <stdlib.h>

#include "core/text.h"
#include "query/runtime_frames.h"
#include "report/heading.h"
#include "report/reports.h"

enum { HEAP_COLUMNS };

static const struct option top_options[] = {
    {OPTIONS_REPORT, "--function", REPORT_TEXT("NAME", function), "only this function; with --by line, its lines"},
    {OPTIONS_REPORT, "--heap-columns", REPORT_FLAG(own_flags[HEAP_COLUMNS]),
     "live and allocated objects and bytes, side by side"},
    {0},
};

/* A column of numbers. A plain table has one, with no name; a heap table has four. */
struct column_spec {
    const char *name;
    size_t ranking; /* It is the index of the ranking that the numbers come from. */
    bool is_count;  /* The column shows counts, and not values. */
};

static const struct column_spec plain_column = {""};
static const struct column_spec heap_columns[] = {
    {"inuse_objects", .ranking = 0, .is_count = true},
    {"inuse_space", .ranking = 0},
    {"alloc_objects", .ranking = 1, .is_count = true},
    {"alloc_space", .ranking = 1},
};

struct group_total {
    uint32_t group;
    struct amount amount;
};

struct table {
    const struct report_run *run;
    const struct view *view;
    const struct ranking *rankings;
    size_t ranking_count;
    const struct column_spec *columns;
    size_t column_count;
    const struct output *output;
    const char *group_by; /* It names the keys of the groups, or is NULL. */
    ranked_array rows;
    ARRAY(struct group_total) groups;
    struct rows_by_group rows_by_group;
};

static const char *unit_of(const struct table *table, const struct column_spec *column)
{
    return column->is_count ? "count" : table->rankings[column->ranking].walk.scope->unit;
}

/* `amounts` has one amount for each ranking. */
static int64_t cell(const struct table *table, const struct column_spec *column, const struct amount *amounts)
{
    return column->is_count ? amounts[column->ranking].count : output_value(table->output, amounts[column->ranking]);
}

static int64_t column_total(const struct table *table, const struct column_spec *column)
{
    const struct amount totals[] = {table->rankings[0].walk.absolute_total,
                                    table->rankings[table->ranking_count - 1].walk.absolute_total};

    return cell(table, column, totals);
}

static const char *name_of_group(const struct table *table, uint32_t group)
{
    return group_name(&table->view->grouping, group);
}

static int compare_groups(const void *left, const void *right, void *table)
{
    const struct group_total *a = left, *b = right;

    return a->amount.value != b->amount.value ? COMPARE(b->amount.value, a->amount.value)
                                              : strcmp(name_of_group(table, a->group), name_of_group(table, b->group));
}

/* Sums the first ranking by group, and puts the largest group first. */
static void add_up_groups(struct table *table)
{
    size_t kept = 0;

    if (!table->group_by ||
        !array_extend(table->view->tree.arena, &table->groups, table->view->grouping.groups.count + 1))
        return;
    for (size_t i = 0; i < table->rows.count; i++) {
        const struct ranked *row = &table->rows.items[i];
        table->groups.items[row->key.group].group = row->key.group;
        amount_add(&table->groups.items[row->key.group].amount, row->self[0]);
    }
    for (size_t i = 0; i < table->groups.count; i++)
        if (table->groups.items[i].group)
            table->groups.items[kept++] = table->groups.items[i];
    table->groups.count = kept;
    qsort_r(table->groups.items, kept, sizeof *table->groups.items, compare_groups, table);
}

static void keep_rows_of_function(struct table *table)
{
    size_t kept = 0;

    for (size_t i = 0; i < table->rows.count; i++)
        if (view_is_function(table->view, table->rows.items[i].key.frame))
            table->rows.items[kept++] = table->rows.items[i];
    table->rows.count = kept;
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
    text_print(out, table->group_by, 0);
    fputc('\n', out);
    for (size_t i = 0; i < table->groups.count && i < shown; i++) {
        write_text_cell(table, &plain_column, output_value(table->output, table->groups.items[i].amount), 10);
        fputs("  ", out);
        text_print(out, name_of_group(table, table->groups.items[i].group), 0);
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

    if (table->group_by) {
        fputs("  ", out);
        text_print(out, group, group_width);
    }
    fputs("  ", out);
    text_print(out, name, 0);
    fputc('\n', out);
}

static void write_text_row(const struct table *table, const struct ranked *row, size_t group_width, int64_t *running)
{
    write_text_numbers(table, row, running);
    write_text_names(table, name_of_group(table, row->key.group), group_width, view_label(table->view, row->key.frame));
}

/* Writes the first rows of each of the first groups. */
static void write_text_rows_by_group(const struct table *table, size_t group_width)
{
    size_t group_count = output_row_count(table->output, table->groups.count), written = 0;

    for (size_t i = 0; i < group_count; i++) {
        size_t left = output_rows_per_group(table->output, group_count);
        int64_t running = 0;
        for (uint32_t row = table->rows_by_group.first[table->groups.items[i].group]; row != NO_ID && left;
             row = table->rows_by_group.next[row], left--, written++)
            write_text_row(table, &table->rows.items[row], group_width, &running);
    }
    output_write_rest(table->output, table->rows.count - written);
}

static void write_text(const struct table *table)
{
    static const char *const titles[] = {"function", "line", "address"};
    const struct output *output = table->output;
    size_t group_width = 0;
    int64_t running = 0;

    for (size_t i = 0; i < table->ranking_count; i++)
        heading_write_text(&table->rankings[i].walk, output);
    if (table->group_by) {
        write_text_groups(table);
        group_width = text_width(table->group_by);
        for (size_t i = 0; i < output_row_count(output, table->groups.count); i++)
            group_width = MAX(group_width, text_width(name_of_group(table, table->groups.items[i].group)));
    }
    if (table->column_count == 1)
        fprintf(output->out, "%10s %7s %7s %10s %7s", "self", "self%", "sum%", "cum", "cum%");
    for (size_t i = 0; table->column_count > 1 && i < table->column_count; i++)
        fprintf(output->out, "%14s %7s", table->columns[i].name, output->by_cumulative ? "cum%" : "self%");
    write_text_names(table, table->group_by, group_width, titles[MIN(table->view->options->detail, DETAIL_ADDRESS)]);
    if (table->group_by) {
        write_text_rows_by_group(table, group_width);
        return;
    }
    for (size_t i = 0; i < output_row_count(output, table->rows.count); i++)
        write_text_row(table, &table->rows.items[i], 0, &running);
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
    const struct call_tree *tree = &table->view->tree;
    const struct frame *frame = &tree->frames.items[row->key.frame];
    enum detail detail = table->view->options->detail;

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
    if (table->group_by)
        json_write_string(json, "group", name_of_group(table, row->key.group));
    for (const struct column_spec *column = table->columns; column < table->columns + table->column_count; column++)
        for (size_t i = 0; i < COUNT_OF(number_names); i++)
            json_write_number(json, number_name(column, i).text, number_text(table, column, row, i).text);
    json_close_object(json);
}

static void write_json_total(struct json_writer *json, const struct table *table, const struct group_total *group)
{
    int64_t total = output_value(table->output, group->amount);

    json_write_number(json, "total", output_number(table->output, table->rankings->walk.scope->unit, total).text);
}

static void write_json_group(struct json_writer *json, const struct table *table, const struct group_total *group)
{
    size_t left = output_rows_per_group(table->output, table->groups.count);

    json_open_row(json);
    output_group_json(json, &table->view->grouping, group->group);
    write_json_total(json, table, group);
    json_open_array(json, "rows");
    for (uint32_t row = table->rows_by_group.first[group->group]; row != NO_ID && left;
         row = table->rows_by_group.next[row], left--)
        write_json_row(json, table, &table->rows.items[row]);
    json_close_array(json);
    json_close_object(json);
}

static bool write_json(const struct table *table, struct error *err)
{
    const struct output *output = table->output;
    struct json_writer json = {output->out};

    json_open_object(&json, NULL);
    heading_write_json(&json, &table->rankings[0].walk, output);
    json_write_string(&json, "hint", table->run->hint);
    if (table->ranking_count > 1) {
        json_open_object(&json, "alloc");
        heading_write_json(&json, &table->rankings[1].walk, output);
        json_close_object(&json);
    }
    json_open_array(&json, "groups");
    for (size_t i = 0; i < table->groups.count; i++) {
        json_open_object(&json, NULL);
        json_write_string(&json, "name", name_of_group(table, table->groups.items[i].group));
        write_json_total(&json, table, &table->groups.items[i]);
        json_close_object(&json);
    }
    json_close_array(&json);
    json_open_array(&json, "by_group");
    for (size_t i = 0; i < output_row_count(output, table->groups.count); i++)
        write_json_group(&json, table, &table->groups.items[i]);
    json_close_array(&json);
    json_open_array(&json, "rows");
    for (size_t i = 0; i < output_row_count(output, table->rows.count); i++)
        write_json_row(&json, table, &table->rows.items[i]);
    json_close_array(&json);
    return json_finish(&json, err);
}

static void write_csv(const struct table *table)
{
    const struct column_spec *columns_end = table->columns + table->column_count;
    FILE *out = table->output->out;

    fputs(table->group_by ? "name,group" : "name", out);
    for (const struct column_spec *column = table->columns; column < columns_end; column++)
        for (size_t number = 0; number < COUNT_OF(number_names); number++)
            fprintf(out, ",%s", number_name(column, number).text);
    fputs(",unit\n", out);
    for (size_t i = 0; i < output_row_count(table->output, table->rows.count); i++) {
        const struct ranked *row = &table->rows.items[i];
        csv_write_field(out, view_label(table->view, row->key.frame));
        if (table->group_by) {
            fputc(',', out);
            csv_write_field(out, name_of_group(table, row->key.group));
        }
        for (const struct column_spec *column = table->columns; column < columns_end; column++)
            for (size_t number = 0; number < COUNT_OF(number_names); number++)
                fprintf(out, ",%s", number_text(table, column, row, number).text);
        fputc(',', out);
        csv_write_field(out, output_unit(table->output, table->rankings->walk.scope->unit));
        fputc('\n', out);
    }
}

/* For an event that shows waiting, returns the option that would tell who waits, or NULL. */
static const char *choose_hint(const struct table *table)
{
    const struct walk *walk = &table->rankings->walk;
    const struct event_type *type = event_list_first_type(walk->scope->filter.event);
    const struct call_tree *tree = &table->view->tree;
    double in_runtime = 0, idle = 0, half = (double)walk->absolute_total.value / 2;

    for (size_t i = 0; type && type->shows_waiting && i < table->rows.count; i++) {
        const struct ranked *row = &table->rows.items[i];
        const char *name = call_tree_frame_name(tree, row->key.frame);
        if (function_runtime_level(name) != RUNTIME_NONE)
            in_runtime += (double)row->self[0].value;
        if (function_idleness(name) != IDLE_NEVER)
            idle += (double)row->cumulative[0].value;
    }
    if (idle > half && !table->view->options->skips_idle)
        return "most of this is threads that wait for work; --skip-idle leaves them out, and --skip-runtime names the "
               "code that waits";
    if (in_runtime > half && !table->view->options->skips_runtime)
        return "most of this is in the runtime; --skip-runtime charges it to the code that waits";
    return NULL;
}

/* One ranking makes a plain table, and two make a heap table. */
static bool write_table(struct report_run *run, const struct ranking *rankings, size_t count, struct error *err)
{
    const struct output *output = &run->request->output;
    struct ranking_order order = output_order(output);

    if (run->view.grouping.is_crowded)
        return true;
    if (!run->request->options->group_by && !run->view.options->function)
        order.sorted_count = output->limit;

    struct table table = {
        .run = run,
        .view = &run->view,
        .rankings = rankings,
        .ranking_count = count,
        .columns = count == 1 ? &plain_column : heap_columns,
        .column_count = count == 1 ? 1 : COUNT_OF(heap_columns),
        .output = output,
        .group_by = run->request->options->group_by,
        .rows = ranking_rows(&rankings[0].table, count > 1 ? &rankings[1].table : NULL, order),
    };
    report_check_groups(run, &rankings->walk);
    add_up_groups(&table);
    if (run->view.options->function)
        keep_rows_of_function(&table);
    run->hint = choose_hint(&table);
    if (table.group_by)
        rows_by_group_init(&table.rows_by_group, &run->view.grouping, table.rows.items, table.rows.count,
                           sizeof *table.rows.items);
    if (!arena_check(run->view.tree.arena, err))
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
    struct ranking rankings[2];

    run->request->selection.event = EVENT_HEAP;
    if (!report_resolve(run, (struct resolve_rules){.reads_values = true, .resolve_other = resolve_allocations}, err))
        return false;
    if (report_is_blank(run))
        return true;
    return report_rank(run, &run->scope, &rankings[0], err) && report_rank(run, &run->other_scope, &rankings[1], err) &&
           write_table(run, rankings, 2, err);
}

static bool prepare_top(struct report_request *request, struct error *err)
{
    request->reads_more_events = request->options->own_flags[HEAP_COLUMNS];
    return true;
}

static bool run_top(struct report_run *run, struct error *err)
{
    struct ranking ranking;

    if (run->request->options->own_flags[HEAP_COLUMNS])
        return run_heap_columns(run, err);
    if (!report_resolve(run, (struct resolve_rules){0}, err))
        return false;
    return report_is_blank(run) || (report_rank(run, &run->scope, &ranking, err) && write_table(run, &ranking, 1, err));
}

const struct report top_report = {
    .name = "top",
    .help = "List the functions that cost most",
    .option_groups = OPTIONS_GROUPS | OPTIONS_SORT | OPTIONS_LIMIT,
    .options = top_options,
    .formats = {AS_TEXT, AS_JSON, AS_CSV, END_OF_FORMATS},
    .prepare = prepare_top,
    .run = run_top,
};

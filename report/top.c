#include "report/top.h"

#include <stdlib.h>

#include "core/text.h"
#include "report/heading.h"
#include "query/ranking.h"

#define NO_GROUP "[none]"

/* A column of numbers. A plain table has one, with no name; a heap table has four. */
struct column_spec {
    const char *name;
    size_t summary;
    bool is_count;
};

struct group_total {
    uint64_t name;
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
    static const struct column_spec value = {""};
    FILE *out = table->output->out;

    fprintf(out, "%10s %7s  ", "total", "share");
    text_print(out, table->summaries->group_by, 0);
    fputc('\n', out);
    for (size_t i = 0; i < output_row_count(table->output, table->groups.count); i++) {
        write_text_cell(table, &value, output_value(table->output, table->groups.items[i].amount), 10);
        fputs("  ", out);
        text_print(out, group_name(table, table->groups.items[i].name), 0);
        fputc('\n', out);
    }
    output_write_omitted(table->output, table->groups.count);
    fputc('\n', out);
}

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

/* JSON and CSV have the same numbers under the same names. With no row, this writes the names alone. */
static void write_numbers(const struct table *table, const struct ranked *row)
{
    static const char *const names[] = {"self", "self_percent", "cum", "cum_percent"};
    const struct output *output = table->output;

    for (const struct column_spec *column = table->columns; column < table->columns + table->column_count; column++) {
        for (size_t i = 0; i < COUNT_OF(names); i++) {
            fputc(',', output->out);
            if (!row || output->format == AS_JSON)
                fprintf(output->out, row ? "\"%s%s%s\":" : "%s%s%s", column->name, *column->name ? "_" : "", names[i]);
            if (!row)
                continue;
            int64_t value = cell(table, column, i < 2 ? row->self : row->cumulative),
                    total = column_total(table, column);
            if (i % 2)
                fprintf(output->out, "%.6g", total ? 100 * (double)value / (double)total : 0);
            else
                fputs(output_number(output, unit_of(table, column), value).text, output->out);
        }
    }
}

static void write_json_row(const struct table *table, const struct ranked *row)
{
    const struct call_tree *tree = summary_tree(table->summaries);
    const struct frame *frame = &tree->frames.items[row->key.frame];
    enum detail detail = table->summaries->walk.view->options->detail;
    FILE *out = table->output->out;

    json_write_member(out, "{", "name", call_tree_string(tree, frame->name));
    if (detail >= DETAIL_LINE) {
        json_write_member(out, ",", "file", call_tree_string(tree, frame->file));
        fprintf(out, ",\"line\":%d", frame->line);
    }
    if (detail >= DETAIL_ADDRESS)
        fprintf(out, ",\"address\":\"0x%llx\"", (unsigned long long)frame->address);
    if (table->summaries->group_by)
        json_write_member(out, ",", "group", group_name(table, row->key.group));
    write_numbers(table, row);
    fputc('}', out);
}

static void write_json(const struct table *table)
{
    const struct output *output = table->output;

    heading_write_json(table->summaries, output);
    if (table->summary_count > 1) {
        fputs(",\"alloc\":", output->out);
        heading_write_json(&table->summaries[1], output);
        fputc('}', output->out);
    }
    fputs(",\"groups\":[", output->out);
    for (size_t i = 0; i < table->groups.count; i++) {
        const struct group_total *group = &table->groups.items[i];
        json_write_member(output->out, i ? ",{" : "{", "name", group_name(table, group->name));
        fprintf(output->out, ",\"total\":%s}",
                output_number(output, table->summaries->scope->unit, output_value(output, group->amount)).text);
    }
    fputs("],\"rows\":[", output->out);
    for (size_t i = 0; i < output_row_count(output, table->rows.count); i++) {
        fputs(i ? ",\n" : "\n", output->out);
        write_json_row(table, &table->rows.items[i]);
    }
    fputs("]}\n", output->out);
}

static void write_csv(const struct table *table)
{
    const struct summary *summary = table->summaries;
    FILE *out = table->output->out;

    fputs(summary->group_by ? "name,group" : "name", out);
    write_numbers(table, NULL);
    fputs(",unit\n", out);
    for (size_t i = 0; i < output_row_count(table->output, table->rows.count); i++) {
        const struct ranked *row = &table->rows.items[i];
        csv_write_field(out, view_label(summary->walk.view, row->key.frame));
        if (summary->group_by) {
            fputc(',', out);
            csv_write_field(out, group_name(table, row->key.group));
        }
        write_numbers(table, row);
        fputc(',', out);
        csv_write_field(out, output_unit(table->output, summary->scope->unit));
        fputc('\n', out);
    }
}

static void write_table(struct table table)
{
    add_up_groups(&table);
    if (!table.summaries->arena->failure)
        (table.output->format == AS_JSON  ? write_json
         : table.output->format == AS_CSV ? write_csv
                                          : write_text)(&table);
}

void top_write(const struct summary *summary, ranked_array rows, const struct output *output)
{
    write_table((struct table){summary, 1, &(struct column_spec){""}, 1, output, rows});
}

void top_write_heap(const struct summary summaries[2], const struct output *output)
{
    static const struct column_spec columns[] = {
        {"inuse_objects", 0, true}, {"inuse_space", 0}, {"alloc_objects", 1, true}, {"alloc_space", 1}};

    write_table((struct table){summaries, 2, columns, COUNT_OF(columns), output, ranking_make(summaries, 2, output)});
}

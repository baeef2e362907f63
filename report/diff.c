#include "report/diff.h"

#include <math.h>

#include "core/text.h"
#include "report/columns.h"
#include "report/heading.h"

static const char *const measure_names[MEASURE_KIND_COUNT] = {"self", "cum"};

static const char *level_text(const struct comparison *comparison, const struct output *output, double level)
{
    const struct scope *scope = comparison->now.walk.scope;
    struct arena *arena = comparison->now.walk.view->tree.arena;

    if (level == 0)
        return "0";
    if (scope->kind == KIND_DELTA)
        return arena_printf(arena, "%s", output_rate_label(scope->filter.event, scope->unit, level).text);
    return arena_printf(arena, "%s", unit_label(level, scope->unit, output->unit).text);
}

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
    text_print(output->out, heading_title(side->walk.scope, &side->observation, side->walk.view->tree.arena), 0);
    fprintf(output->out, "; %.0f window%s\n", side->time.windows, side->time.windows == 1 ? "" : "s");
}

static void write_footnote(const struct comparison *comparison, FILE *out)
{
    if (!comparison->test_count)
        fputs("No change is marked: each side needs at least 3 windows to show how much it varies.\n", out);
    else
        fprintf(out, "* exceeds %s, allowing for %zu tests. Values are for one instance.\n",
                fmin(comparison->base.time.windows, comparison->now.time.windows) < 3
                    ? "the noise of sampling (there are too few windows to show more)"
                    : "the variation between windows",
                comparison->test_count);
}

static void write_text(const struct comparison *comparison, const struct output *output)
{
    const struct view *view = comparison->now.walk.view;
    struct arena *arena = view->tree.arena;
    struct columns table = {.arena = arena, .alignments = "rrrrrrl"};
    size_t shown = output_row_count(output, comparison->rows.count);
    const struct change *total = &comparison->total;

    write_side("Base", &comparison->base, output);
    write_side("Now ", &comparison->now, output);
    COLUMNS_ADD(&table, "self: base", "now", "change  ", "cum: base", "now", "change  ", "function");
    COLUMNS_ADD(&table, "", "", "", level_text(comparison, output, total->base),
                level_text(comparison, output, total->now), growth_text(total, arena), "[total]");
    for (size_t i = 0; i < shown; i++) {
        const struct compared *row = &comparison->rows.items[i];
        for (const struct change *change = row->changes; change < row->changes + MEASURE_KIND_COUNT; change++)
            COLUMNS_ADD(&table, level_text(comparison, output, change->base),
                        level_text(comparison, output, change->now), growth_text(change, arena));
        const char *label = view_label(view, row->frame);
        columns_add(&table, &label, 1);
    }
    columns_write(&table, output->out);
    output_write_omitted(output, comparison->rows.count);
    write_footnote(comparison, output->out);
}

static void write_change(const struct comparison *comparison, const char *name, const struct change *change,
                         const struct output *output)
{
    const struct scope *scope = comparison->now.walk.scope;
    double scale = scope->kind == KIND_DELTA ? output_rate(scope->unit, 1) : 1;
    char p_value[32] = "";

    if (change->p_value >= 0)
        snprintf(p_value, sizeof p_value, "%.3g", change->p_value);
    if (output->format == AS_JSON)
        fprintf(output->out, ",\"%s\":", name);
    fprintf(output->out,
            output->format == AS_JSON ? "{\"base\":%.9g,\"now\":%.9g,\"p_value\":%s,\"significant\":%s}"
                                      : ",%.9g,%.9g,%s,%s",
            change->base * scale, change->now * scale, *p_value || output->format == AS_CSV ? p_value : "null",
            change->is_marked ? "true" : "false");
}

static void write_rows(const struct comparison *comparison, const struct output *output)
{
    for (size_t i = 0; i < output_row_count(output, comparison->rows.count); i++) {
        const struct compared *row = &comparison->rows.items[i];
        const char *label = view_label(comparison->now.walk.view, row->frame);
        if (output->format == AS_JSON)
            json_write_member(output->out, i ? ",\n{" : "\n{", "name", label);
        else
            csv_write_field(output->out, label);
        for (size_t kind = 0; kind < MEASURE_KIND_COUNT; kind++)
            write_change(comparison, measure_names[kind], &row->changes[kind], output);
        fputc(output->format == AS_JSON ? '}' : '\n', output->out);
    }
}

static void write_json(const struct comparison *comparison, const struct output *output)
{
    const struct scope *scope = comparison->now.walk.scope;
    const struct side *sides[] = {&comparison->base, &comparison->now};

    json_write_member(output->out, "{", "unit",
                      scope->kind == KIND_DELTA ? output_rate_unit(scope->filter.event, scope->unit) : scope->unit);
    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        fputs(i ? ",\"now\":" : ",\"base\":", output->out);
        heading_write_scope_json(sides[i]->walk.scope, &sides[i]->observation, output);
        fprintf(output->out, ",\"windows\":%.0f}", sides[i]->time.windows);
    }
    write_change(comparison, "total", &comparison->total, output);
    fprintf(output->out, ",\"tests\":%zu,\"rows\":[", comparison->test_count);
    write_rows(comparison, output);
    fputs("]}\n", output->out);
}

void diff_write(const struct comparison *comparison, const struct output *output)
{
    if (output->format == AS_TEXT) {
        write_text(comparison, output);
    } else if (output->format == AS_JSON) {
        write_json(comparison, output);
    } else {
        fputs("name,self_base,self_now,self_p_value,self_significant,cum_base,cum_now,cum_p_value,cum_significant\n",
              output->out);
        write_rows(comparison, output);
    }
}

#include "report/top.h"

#include "core/text.h"
#include "report/heading.h"
#include "report/ranking.h"

bool top_write(const struct summary *summary, const struct top_options *options, FILE *out, struct error *err)
{
    const struct call_tree *tree = summary_tree(summary);
    const char *unit = summary->scope->unit;
    ranked_array ranking = ranking_make(summary);
    size_t shown = options->limit ? MIN(options->limit, ranking.count) : ranking.count;
    int64_t running = 0;

    if (!arena_check(summary->arena, err))
        return false;
    heading_write(summary, options->unit, out);
    fprintf(out, "%10s %6s %6s %10s %6s  %s\n", "self", "self%", "sum%", "cum", "cum%", "function");
    for (size_t i = 0; i < shown; i++) {
        const struct ranked *row = &ranking.items[i];
        running = add_saturating(running, row->self.value);
        fprintf(out, "%10s %s %s %10s %s  ", unit_label((double)row->self.value, unit, options->unit).text,
                unit_percentage(row->self.value, summary->absolute_total).text,
                unit_percentage(running, summary->absolute_total).text,
                unit_label((double)row->cumulative.value, unit, options->unit).text,
                unit_percentage(row->cumulative.value, summary->absolute_total).text);
        text_print(out, call_tree_string(tree, tree->frames.items[row->key.frame].name), 0);
        fputc('\n', out);
    }
    if (shown < ranking.count)
        fprintf(out, "and %zu more; --limit 0 shows all\n", ranking.count - shown);
    return true;
}

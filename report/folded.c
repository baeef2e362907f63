#include "report/folded.h"

#include "core/text.h"

void folded_write(const struct summary *summary, const struct output *output)
{
    const struct call_tree *tree = summary_tree(summary);
    const char **names = arena_array(summary->arena, tree->frames.count, sizeof *names);
    id_array stack = {0};

    for (uint32_t frame = 0; names && frame < tree->frames.count; frame++)
        names[frame] = text_collapsed(summary->arena, view_label(summary->walk.view, frame));
    for (size_t i = 0; names && i < summary->rows.count && !ferror(output->out); i++) {
        const struct summary_row *row = &summary->rows.items[i];
        if (!row->amount.value)
            continue;
        summary_stack(summary, row->key.node, &stack);
        for (size_t depth = 0; depth < stack.count; depth++) {
            fputs_unlocked(names[stack.items[depth]], output->out);
            fputc_unlocked(depth + 1 < stack.count ? ';' : ' ', output->out);
        }
        fprintf(output->out, "%s\n",
                output_number(output, summary->scope->unit, output_value(output, row->amount)).text);
    }
}

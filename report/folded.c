#include "report/folded.h"

#include "core/text.h"

void folded_write(const struct summary *summary, const struct output *output)
{
    const struct call_tree *tree = summary_tree(summary);
    struct arena *arena = summary->arena;
    struct bytes *names = arena_array(arena, tree->frames.count, sizeof *names);
    size_t *ends = arena_array(arena, tree->nodes.count, sizeof *ends); /* Of each node's name in the line. */
    byte_array line = {0};
    id_array path = {0};

    for (uint32_t frame = 0; names && frame < tree->frames.count; frame++)
        names[frame] = bytes_of(text_collapsed(arena, view_label(summary->walk.view, frame)));
    /* The rows are in the order of a walk from the root, so any caller that has been written is still in the line. */
    for (size_t i = 0; names && ends && i < summary->rows.count && !arena->failure && !ferror(output->out); i++) {
        const struct summary_row *row = &summary->rows.items[i];
        uint32_t node = row->key.node;
        if (!row->amount.value)
            continue;
        for (; node && !ends[node]; node = tree->nodes.items[node].parent)
            array_add(arena, &path, node);
        for (line.count = ends[node]; path.count; ends[node] = line.count) {
            node = path.items[--path.count];
            struct bytes name = names[tree->nodes.items[node].frame];
            byte_array_append(arena, &line, name.data, name.size);
            byte_array_append(arena, &line, ";", 1);
        }
        if (!arena->failure)
            fwrite(line.items, 1, line.count - 1, output->out);
        fprintf(output->out, " %s\n",
                output_number(output, summary->scope->unit, output_value(output, row->amount)).text);
    }
}

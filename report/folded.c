#include "report/folded.h"

#include <inttypes.h>

#include "core/text.h"

bool folded_write(const struct summary *summary, FILE *out, struct error *err)
{
    const struct call_tree *tree = summary_tree(summary);
    const char **names = arena_array(summary->arena, tree->frames.count, sizeof *names);
    id_array stack = {0};

    if (!names)
        return arena_error(summary->arena, err);
    for (uint32_t frame = 0; frame < tree->frames.count; frame++)
        names[frame] = text_collapsed(summary->arena, call_tree_string(tree, tree->frames.items[frame].name));
    for (size_t i = 0; i < summary->rows.count; i++) {
        const struct summary_row *row = &summary->rows.items[i];
        if (!row->value)
            continue;
        summary_stack(summary, row->key.node, &stack);
        for (size_t depth = 0; depth < stack.count; depth++) {
            fputs_unlocked(names[stack.items[depth]], out);
            fputc_unlocked(depth + 1 < stack.count ? ';' : ' ', out);
        }
        fprintf(out, "%" PRId64 "\n", row->value);
    }
    return arena_check(summary->arena, err);
}

#include "report/tree_json.h"

#include <inttypes.h>

#include "report/function_names.h"
#include "report/heading.h"
#include "report/stack_set.h"

static void write_functions(const struct summary *summary, const id_array *frames, FILE *out)
{
    for (size_t i = 0; i < frames->count; i++) {
        const char *label = view_label(summary->walk.view, frames->items[i]);
        json_write_member(out, i ? ",\n{" : "\n{", "name", label);
        json_write_member(out, ",", "short", function_short_name(label, summary->arena));
        fprintf(out, ",\"color\":%" PRIu32 "}", stack_set_color(label));
    }
}

void tree_json_write(const struct summary *summary, const struct output *output)
{
    const struct call_tree *tree = summary_tree(summary);
    uint32_t *numbers = arena_array(summary->arena, tree->frames.count, sizeof *numbers); /* From 1. */
    id_array used = {0}, stacks[2] = {0};
    struct output exact = {.out = output->out, .unit = "auto"};
    FILE *out = output->out;

    heading_write_json(summary, &exact);
    json_write_member(out, ",", "title", heading_title(summary->scope, &summary->observation, summary->arena));
    json_write_member(out, ",", "headline", heading_total(summary, output));
    fputs(",\"nodes\":[", out);
    /* The rows are in the order of a walk from the root, so each adds what it does not share with the one before. */
    for (size_t i = 0, count = 0, written = 0; numbers && i < summary->rows.count && !ferror(out); i++) {
        const struct summary_row *row = &summary->rows.items[i];
        id_array *stack = &stacks[count % 2], *previous = &stacks[(count + 1) % 2];
        size_t depth = 0;
        if (!row->amount.value)
            continue;
        count++;
        summary_stack(summary, row->key.node, stack);
        while (depth < MIN(stack->count, previous->count) && stack->items[depth] == previous->items[depth])
            depth++;
        for (; depth < stack->count; depth++) {
            uint32_t frame = stack->items[depth];
            if (!numbers[frame]) {
                array_add(summary->arena, &used, frame);
                numbers[frame] = (uint32_t)used.count;
            }
            fprintf(out, "%s%zu,%" PRIu32 ",%" PRId64, comma(written++), depth, numbers[frame] - 1,
                    depth + 1 == stack->count ? row->amount.value : 0);
        }
    }
    fputs("],\"functions\":[", out);
    write_functions(summary, &used, out);
    fputs("]}\n", out);
}

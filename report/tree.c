#include "report/tree.h"

#include <inttypes.h>

#include "query/function_names.h"
#include "report/heading.h"
#include "report/flame.h"

static void write_functions(const struct summary *summary, const id_array *frames, FILE *out)
{
    for (size_t i = 0; i < frames->count; i++) {
        const char *label = view_label(summary->walk.view, frames->items[i]);
        json_write_member(out, i ? ",\n{" : "\n{", "name", label);
        json_write_member(out, ",", "short", function_short_name(label, summary->arena));
        fprintf(out, ",\"color\":%" PRIu32 "}", stack_set_color(label));
    }
}

/* A tree has up to millions of numbers, and fprintf() would take most of the report's time. */
static char *put_number(char *end, int64_t number)
{
    uint64_t digits = number < 0 ? -(uint64_t)number : (uint64_t)number;

    do
        *--end = (char)('0' + digits % 10);
    while (digits /= 10);
    if (number < 0)
        *--end = '-';
    *--end = ',';
    return end;
}

static void write_node(size_t depth, uint32_t function, int64_t value, bool is_first, FILE *out)
{
    char text[72], *end = text + sizeof text;
    const char *start = put_number(put_number(put_number(end, value), function), (int64_t)depth) + is_first;

    fwrite_unlocked(start, 1, (size_t)(end - start), out);
}

void tree_json_write(const struct summary *summary, const struct output *output)
{
    const struct call_tree *tree = summary_tree(summary);
    uint32_t *numbers = arena_array(summary->arena, tree->frames.count, sizeof *numbers); /* From 1. */
    uint32_t *depths = arena_array(summary->arena, tree->nodes.count, sizeof *depths);    /* From 1, once written. */
    id_array used = {0}, path = {0};
    struct output exact = {.out = output->out, .unit = "auto"};
    FILE *out = output->out;

    heading_write_json(summary, &exact);
    json_write_member(out, ",", "title", heading_title(summary->scope, &summary->observation, summary->arena));
    json_write_member(out, ",", "headline", heading_total(summary, output));
    fputs(",\"nodes\":[", out);
    /* The rows are in the order of a walk from the root, so each adds those of its callers that are not written yet. */
    for (size_t i = 0, written = 0; numbers && depths && i < summary->rows.count && !ferror_unlocked(out); i++) {
        const struct summary_row *row = &summary->rows.items[i];
        uint32_t node = row->key.node;
        for (; row->amount.value && node && !depths[node]; node = tree->nodes.items[node].parent)
            array_add(summary->arena, &path, node);
        for (uint32_t depth = depths[node]; path.count; depth++) {
            node = path.items[--path.count];
            uint32_t frame = tree->nodes.items[node].frame;
            if (!numbers[frame]) {
                array_add(summary->arena, &used, frame);
                numbers[frame] = (uint32_t)used.count;
            }
            write_node(depth, numbers[frame] - 1, path.count ? 0 : row->amount.value, !written++, out);
            depths[node] = depth + 1;
        }
    }
    fputs("],\"functions\":[", out);
    write_functions(summary, &used, out);
    fputs("]}\n", out);
}

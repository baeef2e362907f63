/* report/folded.c: the `folded` report: collapsed stacks, as flame graph tools read them. A line is "root;...;leaf
 * value".
 *
 * The summary's rows are in preorder, so each line starts like the one before it. The line is kept in a buffer, and
 * only the frames below the last shared caller are replaced. */
#include "core/text.h"
#include "report/reports.h"

static void write_stacks(const struct summary *summary, const struct output *output)
{
    const struct call_tree *tree = summary_tree(summary);
    struct arena *arena = summary_arena(summary);
    struct bytes *names = arena_array(arena, tree->frames.count, sizeof *names);
    /* For each node that has been written, this is the length of the line up to and including its semicolon. */
    size_t *ends = arena_array(arena, tree->nodes.count, sizeof *ends);
    byte_array line = {0};
    id_array path = {0};

    if (!names || !ends)
        return;
    for (uint32_t frame = 0; frame < tree->frames.count; frame++)
        names[frame] = bytes_of(text_collapsed(arena, view_label(summary->walk.view, frame)));
    for (size_t i = 0; i < summary->rows.count && !arena->failure && !ferror(output->out); i++) {
        const struct summary_row *row = &summary->rows.items[i];
        uint32_t node = row->key.node;
        if (!row->amount.value)
            continue;
        for (; node && !ends[node]; node = tree->nodes.items[node].parent)
            array_add(arena, &path, node);
        line.count = ends[node];
        while (path.count) {
            node = path.items[--path.count];
            struct bytes name = names[tree->nodes.items[node].frame];
            byte_array_append(arena, &line, name.data, name.size);
            byte_array_append(arena, &line, ";", 1);
            ends[node] = line.count;
        }
        if (!arena->failure)
            fwrite(line.items, 1, line.count - 1, output->out);
        fprintf(output->out, " %s\n",
                output_number(output, summary->walk.scope->unit, output_value(output, row->amount)).text);
    }
}

static bool run_folded(struct report_run *run, struct error *err)
{
    struct summary summary;

    if (!report_resolve(run, (struct resolve_rules){.has_no_heading = true}, err))
        return false;
    if (report_is_blank(run))
        return true;
    if (!report_summarize(run, &summary, err))
        return false;
    write_stacks(&summary, &run->request->output);
    return true;
}

const struct report folded_report = {
    .name = "folded",
    .help = "Print collapsed stacks with their values",
    .option_groups = OPTIONS_PRUNING | OPTIONS_TREE,
    .formats = {AS_TEXT, END_OF_FORMATS},
    .run = run_folded,
};

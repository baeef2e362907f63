/* report/tree.c: the `tree` report, which has a route but no command.
 *
 * The stack set of `flame` repeats the callers of every stack, which is too much at 100,000 stacks. Here each node is
 * written once, in preorder, as three numbers: its depth, the index of its function, and its self value. */
#include "report/tree.h"

#include <nettle/sha2.h>

#include "query/function_names.h"
#include "report/heading.h"
#include "report/reports.h"

uint32_t function_color(const char *function_name)
{
    struct bytes package = function_package(function_name);
    uint8_t digest[SHA256_DIGEST_SIZE];
    struct sha256_ctx context;

    sha256_init(&context);
    sha256_update(&context, package.size, package.data);
    sha256_digest(&context, sizeof digest, digest);
    return digest[0] | (uint32_t)digest[1] << 8 | (digest[2] & 0xfU) << 16;
}

/* Returns the frames that the nodes refer to, in the order of their indexes. */
static id_array write_nodes(struct json_writer *json, const struct summary *summary)
{
    const struct call_tree *tree = summary_tree(summary);
    /* These hold a frame's index plus 1, and a node's depth plus 1. They are 0 until it has been written. */
    uint32_t *numbers = arena_array(summary->arena, tree->frames.count, sizeof *numbers);
    uint32_t *depths = arena_array(summary->arena, tree->nodes.count, sizeof *depths);
    id_array used = {0}, path = {0};

    /* The rows are in preorder, so each row writes those of its callers that are not written yet, and then itself. */
    for (size_t i = 0; numbers && depths && i < summary->rows.count && !ferror_unlocked(json->out); i++) {
        const struct summary_row *row = &summary->rows.items[i];
        uint32_t node = row->key.node;
        if (!row->amount.value)
            continue;
        for (; node && !depths[node]; node = tree->nodes.items[node].parent)
            array_add(summary->arena, &path, node);
        for (uint32_t depth = depths[node]; path.count; depth++) {
            node = path.items[--path.count];
            uint32_t frame = tree->nodes.items[node].frame;
            if (!numbers[frame]) {
                array_add(summary->arena, &used, frame);
                numbers[frame] = (uint32_t)used.count;
            }
            json_write_integer(json, NULL, depth);
            json_write_integer(json, NULL, numbers[frame] - 1);
            json_write_integer(json, NULL, path.count ? 0 : row->amount.value);
            depths[node] = depth + 1;
        }
    }
    return used;
}

bool tree_write_json(const struct summary *summary, const struct output *output, struct error *err)
{
    const struct output unscaled = {.unit = "auto"}; /* The total must be in the same unit as the nodes. */
    struct json_writer json = {output->out};

    json_open_object(&json, NULL);
    heading_write_json(&json, summary, &unscaled);
    json_write_string(&json, "title", heading_title(summary->scope, &summary->observation, summary->arena));
    json_write_string(&json, "headline", heading_total(summary, output));
    json_open_array(&json, "nodes");
    id_array frames = write_nodes(&json, summary);
    json_close_array(&json);
    json_open_array(&json, "functions");
    for (size_t i = 0; i < frames.count; i++) {
        const char *label = view_label(summary->walk.view, frames.items[i]);
        json_open_row(&json);
        json_write_string(&json, "name", label);
        json_write_string(&json, "short", function_short_name(label, summary->arena));
        json_write_integer(&json, "color", function_color(label));
        json_close_object(&json);
    }
    json_close_array(&json);
    return json_finish(&json, err);
}

static bool run_tree(struct report_run *run, struct error *err)
{
    struct summary summary;

    return report_resolve(run, (struct resolve_rules){.prefers_time = true}, err) &&
           report_summarize(run, &run->scope, &summary, err) && tree_write_json(&summary, &run->request->output, err);
}

const struct report tree_report = {
    .name = "tree",
    .formats = {AS_JSON, END_OF_FORMATS},
    .run = run_tree,
};

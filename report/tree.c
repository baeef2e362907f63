/* report/tree.c: the `tree` report, which has a route but no command.
 *
 * The stack set of `flame` repeats the callers of every stack, which is too much at 100,000 stacks. Here each node is
 * written once, in preorder, as three numbers: its depth, the index of its function, and its self value. */
#include "report/tree.h"

#include <nettle/sha2.h>

#include "query/function_names.h"
#include "report/heading.h"
#include "report/targets.h"

#define TABLE_MAX_ROWS 10000

enum { WANTS_TABLE };

static const struct option tree_options[] = {
    {OPTIONS_REPORT, "--table", REPORT_FLAG(own_flags[WANTS_TABLE]),
     "add exact sums by function, if the nodes lack them"},
    {0},
};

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
    uint32_t *numbers = arena_array(summary_arena(summary), tree->frames.count, sizeof *numbers);
    uint32_t *depths = arena_array(summary_arena(summary), tree->nodes.count, sizeof *depths);
    id_array used = {0}, path = {0};

    /* The rows are in preorder, so each row writes those of its callers that are not written yet, and then itself. */
    for (size_t i = 0; numbers && depths && i < summary->rows.count && !ferror_unlocked(json->out); i++) {
        const struct summary_row *row = &summary->rows.items[i];
        uint32_t node = row->key.node;
        if (!row->amount.value)
            continue;
        for (; node && !depths[node]; node = tree->nodes.items[node].parent)
            array_add(summary_arena(summary), &path, node);
        for (uint32_t depth = depths[node]; path.count; depth++) {
            node = path.items[--path.count];
            uint32_t frame = tree->nodes.items[node].frame;
            if (!numbers[frame]) {
                array_add(summary_arena(summary), &used, frame);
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

static void write_table(struct json_writer *json, const struct drawn_tree *tree)
{
    json_open_array(json, "table");
    for (size_t i = 0; i < tree->table.count; i++) {
        const struct ranked *row = &tree->table.items[i];
        json_open_row(json);
        json_write_string(json, "name", view_label(tree->summary.walk.view, row->key.frame));
        json_write_integer(json, "self", row->self[0].value);
        json_write_integer(json, "cum", row->cumulative[0].value);
        json_close_object(json);
    }
    json_close_array(json);
}

/* Names the options that have left out or changed stacks, so that a saved tree says what it shows. */
static void write_filters(struct json_writer *json, const struct report_options *options)
{
    const char *const filters[][2] = {
        {"select", options->select},
        {"focus", options->focus},
        {"ignore", options->ignore},
        {"hide", options->hide},
        {"function", options->function},
        {"path", options->path},
        {"skip_runtime", options->skip_runtime ? "true" : NULL},
        {"skip_idle", options->skip_idle ? "true" : NULL},
    };

    json_open_object(json, "filters");
    for (size_t i = 0; i < COUNT_OF(filters); i++)
        if (filters[i][1])
            json_write_string(json, filters[i][0], filters[i][1]);
    json_close_object(json);
}

bool tree_write_json(const struct drawn_tree *tree, const struct output *output, struct error *err)
{
    const struct summary *summary = &tree->summary;
    const struct output unscaled = {.unit = "auto"}; /* The total must be in the same unit as the nodes. */
    struct json_writer json = {output->out};

    json_open_object(&json, NULL);
    heading_write_json(&json, &summary->walk, &unscaled);
    json_write_string(&json, "title",
                      heading_title(summary->walk.scope, &summary->walk.observation, summary_arena(summary)));
    json_write_string(&json, "headline", heading_total(&summary->walk, output));
    json_write_bool(&json, "inverted", summary->shape.is_inverted);
    json_write_bool(&json, "pruned", summary->is_pruned);
    json_write_integer(&json, "max_error", summary->max_error);
    write_filters(&json, tree->run->request->options);
    gaps_write_json(&json, tree->run->gaps);
    json_open_array(&json, "nodes");
    id_array frames = write_nodes(&json, summary);
    json_close_array(&json);
    json_open_array(&json, "functions");
    for (size_t i = 0; i < frames.count; i++) {
        const char *label = view_label(summary->walk.view, frames.items[i]);
        json_open_row(&json);
        json_write_string(&json, "name", label);
        json_write_string(&json, "short", function_short_name(label, summary_arena(summary)));
        json_write_integer(&json, "color", function_color(label));
        json_write_string(&json, "id", frame_id(label).text);
        json_close_object(&json);
    }
    json_close_array(&json);
    if (tree->has_table)
        write_table(&json, tree);
    return json_finish(&json, err);
}

bool tree_read(struct report_run *run, bool wants_table, struct drawn_tree *tree, struct error *err)
{
    const struct summary *summary = &tree->summary;
    struct tree_shape *shape = &run->request->shape;

    *tree = (struct drawn_tree){.run = run};
    shape->has_table = wants_table && (shape->max_nodes || shape->is_inverted) && !shape->path;
    if (!report_summarize(run, &tree->summary, err))
        return false;
    tree->has_table = shape->has_table && (summary->is_pruned || shape->is_inverted);
    if (tree->has_table)
        tree->table = ranking_rows(&summary->table, NULL, (struct ranking_order){.by_cumulative = true});
    tree->table.count = MIN(tree->table.count, TABLE_MAX_ROWS);
    return arena_check(summary_arena(summary), err);
}

static bool run_tree(struct report_run *run, struct error *err)
{
    struct drawn_tree tree;

    return report_resolve(run, (struct resolve_rules){.prefers_time = true}, err) &&
           tree_read(run, run->request->options->own_flags[WANTS_TABLE], &tree, err) &&
           tree_write_json(&tree, &run->request->output, err);
}

const struct report tree_report = {
    .name = "tree",
    .option_groups = OPTIONS_PRUNING | OPTIONS_TREE,
    .options = tree_options,
    .formats = {AS_JSON, END_OF_FORMATS},
    .run = run_tree,
};

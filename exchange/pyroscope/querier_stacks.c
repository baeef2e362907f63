/* exchange/pyroscope/querier_stacks.c: a flame graph, a tree and each side of a difference are a summary that
 * flame_levels.c lays out. A call graph is the `graph` report. */
#include "exchange/pyroscope/querier_stacks.h"

#include <stdlib.h>

#include "exchange/pyroscope/flame_levels.h"
#include "exchange/pyroscope/querier_choice.h"
#include "exchange/pyroscope/querier_pprof.h"
#include "report/reports.h"

/* These two defaults are Pyroscope's. */
#define DEFAULT_MAX_NODES 8192
#define DEFAULT_GRAPH_NODES 100

static struct criteria criteria_of(const Pyro__FlameRequest *request)
{
    return (struct criteria){CRITERIA_OF(request), request->stack_trace_selector,
                             REQUEST_LIST(request, profile_id_selector), REQUEST_LIST(request, span_selector),
                             REQUEST_LIST(request, trace_id_selector)};
}

/* In a request, 0 asks for the default, and a negative number for all nodes. */
static size_t node_limit(int64_t max_nodes, size_t usual)
{
    if (max_nodes == 0)
        return usual;
    return max_nodes > 0 ? (size_t)max_nodes : SIZE_MAX;
}

/* Returns the size of a summary from which a graph with `max_nodes` nodes can be cut, or 0 if it must be whole. */
static size_t summary_size(const struct flame_tree *flame, size_t max_nodes)
{
    if (max_nodes >= UNLIMITED_NODES)
        return 0;
    /* Pyroscope does not count the boxes named "other", and each frame can have one. A box that is wide on one side of
     * a difference may be narrow on the other, where it must not read as 0 for having been pruned. */
    return MAX(2 * max_nodes + 3, flame->side_count > 1 ? OVERVIEW_MAX_NODES : 0);
}

/* Fills in one side. This releases the dataset's answer arena, so the tree must live in the other one. */
static bool read_side(struct flame_tree *flame, size_t side, struct dataset *dataset, const struct criteria *criteria,
                      size_t max_nodes, bool *is_empty, struct error *err)
{
    struct choice choice = {0};
    struct summary summary;
    bool ok = choice_make(&choice, dataset, criteria, err) &&
              (choice.is_empty || (choice_summarize(&choice, dataset, summary_size(flame, max_nodes), &summary, err) &&
                                   flame_tree_add(flame, side, &summary, err)));

    *is_empty = choice.is_empty;
    choice_release(&choice);
    arena_release(&dataset->answer_arena);
    return ok;
}

/* Returns NULL on failure. */
static Pyro__Flame *make_flame(struct flame_tree *tree, size_t max_nodes, struct error *err)
{
    struct arena *arena = tree->tree.arena;
    struct flame_levels levels;

    if (!flame_levels_make(&levels, tree, max_nodes, err))
        return NULL;

    Pyro__Flame *flame = message_new(&pyro__flame__descriptor, arena);
    Pyro__Level **rows = arena_array(arena, levels.rows.count, sizeof *rows);
    for (size_t i = 0; rows && i < levels.rows.count; i++) {
        rows[i] = message_new(&pyro__level__descriptor, arena);
        if (!rows[i])
            break;
        rows[i]->values = levels.rows.items[i].numbers.items;
        rows[i]->n_values = levels.rows.items[i].numbers.count;
    }
    if (!arena_check(arena, err) || !flame)
        return NULL;
    flame->levels = rows;
    flame->n_levels = levels.rows.count;
    flame->names = (char **)levels.names.items;
    flame->n_names = levels.names.count;
    flame->total = tree->totals[0] + tree->totals[1];
    flame->max_self = levels.max_self;
    return flame;
}

/* Sets `flame` or `tree`, as the format says, unless nothing is selected. */
static bool merge_stacks(struct dataset *dataset, const struct criteria *criteria, int64_t wanted_nodes,
                         Pyro__Format format, Pyro__Flame **flame, ProtobufCBinaryData *tree, struct error *err)
{
    size_t max_nodes = node_limit(wanted_nodes, DEFAULT_MAX_NODES);
    struct flame_tree merged;
    struct bytes encoded;
    bool is_empty;

    if (!flame_tree_init(&merged, 1, &dataset->arena, err) ||
        !read_side(&merged, 0, dataset, criteria, max_nodes, &is_empty, err))
        return false;
    if (is_empty)
        return true;
    if (format != PYRO__FORMAT__PROFILE_FORMAT_TREE) {
        *flame = make_flame(&merged, max_nodes, err);
        return *flame != NULL;
    }
    if (!flame_tree_encode(&merged, max_nodes, &encoded, err))
        return false;
    *tree = (ProtobufCBinaryData){encoded.size, (uint8_t *)encoded.data};
    return true;
}

/* The report keeps only functions with a certain share of the total, which bounds its text. */
static bool draw_graph(struct dataset *dataset, const struct choice *choice, size_t max_nodes, char **dot,
                       struct error *err)
{
    char *text = NULL;
    size_t size = 0;
    struct report_request request = {
        .options = &(struct report_options){0},
        .selection = choice->selection,
        .view = choice->options,
        .output = {open_memstream(&text, &size), .format = AS_DOT, .unit = "auto", .limit = max_nodes},
    };

    if (!request.output.out)
        return error_errno(err, "open the call graph");
    bool ok = report_make(report_find("graph"), &(struct report_run){&request, dataset}, err);
    bool is_written = !ferror(request.output.out);
    if (fclose(request.output.out) != 0 || !is_written)
        ok = error_set(err, ERROR_SYSTEM, "out of memory");
    if (ok)
        *dot = arena_copy(&dataset->arena, (struct bytes){(const uint8_t *)text, size});
    free(text);
    arena_release(&request.arena);
    return ok;
}

static bool answer_graph(struct dataset *dataset, const struct criteria *criteria, int64_t max_nodes, char **dot,
                         struct error *err)
{
    struct choice choice = {0};
    bool ok = choice_make(&choice, dataset, criteria, err) &&
              (choice.is_empty || draw_graph(dataset, &choice, node_limit(max_nodes, DEFAULT_GRAPH_NODES), dot, err));

    choice_release(&choice);
    return ok;
}

bool answer_stacks(struct dataset *dataset, const void *any_request, void *any_reply, struct error *err)
{
    const Pyro__FlameRequest *request = any_request;
    Pyro__FlameReply *reply = any_reply;
    struct criteria criteria = criteria_of(request);

    if (request->format == PYRO__FORMAT__PROFILE_FORMAT_DOT)
        return answer_graph(dataset, &criteria, request->max_nodes, &reply->dot, err);
    if (request->format != PYRO__FORMAT__PROFILE_FORMAT_PPROF)
        return merge_stacks(dataset, &criteria, request->max_nodes, request->format, &reply->flamegraph, &reply->tree,
                            err);
    reply->pprof = message_new(&pyro__wrapped_profile__descriptor, &dataset->arena);
    if (!reply->pprof)
        return arena_error(&dataset->arena, err);
    reply->pprof->profile = querier_make_profile(dataset, criteria, request->max_nodes, err);
    return reply->pprof->profile;
}

bool answer_spans(struct dataset *dataset, const void *any_request, void *any_reply, struct error *err)
{
    const Pyro__SpanRequest *request = any_request;
    Pyro__SpanReply *reply = any_reply;
    struct criteria criteria = {CRITERIA_OF(request), .span_ids = REQUEST_LIST(request, span_selector)};

    if (!request->n_span_selector)
        return error_set(err, ERROR_INPUT, "span_selector needs at least one id");
    if (request->format > PYRO__FORMAT__PROFILE_FORMAT_TREE)
        return error_set(err, ERROR_INPUT,
                         "format: this call gives a flame graph or a tree; SelectMergeStacktraces has the others");
    return merge_stacks(dataset, &criteria, request->max_nodes, request->format, &reply->flamegraph, &reply->tree, err);
}

/* The larger limit of the two sides applies, where one that is not given does not count. */
static size_t node_limit_of_diff(const Pyro__DiffRequest *request)
{
    size_t larger = MAX(node_limit(request->left->max_nodes, 0), node_limit(request->right->max_nodes, 0));

    return larger ? larger : DEFAULT_MAX_NODES;
}

bool answer_diff(struct dataset *dataset, const void *any_request, void *reply, struct error *err)
{
    static const char *const side_names[] = {"left", "right"};
    const Pyro__DiffRequest *request = any_request;
    const Pyro__FlameRequest *sides[] = {request->left, request->right};
    struct flame_tree merged;

    if (!request->left || !request->right)
        return error_set(err, ERROR_INPUT, "a difference needs both left and right");
    if (MAX(request->left->format, request->right->format) > PYRO__FORMAT__PROFILE_FORMAT_FLAMEGRAPH)
        return error_set(err, ERROR_INPUT, "format: a difference is always a flame graph");
    if (!flame_tree_init(&merged, COUNT_OF(sides), &dataset->arena, err))
        return false;

    size_t max_nodes = node_limit_of_diff(request);
    for (size_t side = 0; side < COUNT_OF(sides); side++) {
        struct criteria criteria = criteria_of(sides[side]);
        bool is_empty;
        if (!read_side(&merged, side, dataset, &criteria, max_nodes, &is_empty, err))
            return error_wrap(err, "%s", side_names[side]);
    }

    const Pyro__Flame *flame = make_flame(&merged, max_nodes, err);
    if (!flame)
        return false;
    Pyro__DiffFlame *diff = ((Pyro__DiffReply *)reply)->flamegraph =
        message_new(&pyro__diff_flame__descriptor, &dataset->arena);
    if (!diff)
        return arena_error(&dataset->arena, err);
    *diff = (Pyro__DiffFlame){diff->base,   flame->n_names,  flame->names,     flame->n_levels, flame->levels,
                              flame->total, flame->max_self, merged.totals[0], merged.totals[1]};
    return true;
}

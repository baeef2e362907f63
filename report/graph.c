/* report/graph.c: the `graph` report, which is a call graph in Graphviz's DOT language.
 *
 * The functions with the largest cumulative values become nodes. A second reading then adds up the calls
 * between those, passing over the functions that were dropped. Last, the light edges are dropped too. */
#include <math.h>
#include <stdlib.h>

#include "core/text.h"
#include "query/call_graph.h"
#include "query/function_names.h"
#include "report/heading.h"
#include "report/reports.h"

#define LABEL_MAX_CHARACTERS 60
#define TOOLTIP_MAX_CHARACTERS 1000 /* Graphviz refuses very long strings. */

enum { NODE_FRACTION, EDGE_FRACTION };

static const struct option graph_options[] = {
    {OPTIONS_REPORT, "--node-fraction", REPORT_TEXT("F", own_text[NODE_FRACTION]),
     "drop functions under this part of the total (default: 0.005)"},
    {OPTIONS_REPORT, "--edge-fraction", REPORT_TEXT("F", own_text[EDGE_FRACTION]),
     "drop calls under this part of the total (default: 0.001)"},
    {0},
};

/* A node's cumulative value, and an edge's weight, must reach these fractions of the total to be drawn. */
struct graph_fractions {
    double node, edge;
};

struct drawn_edge {
    struct call_key key; /* It has the numbers of two nodes. */
    struct amount weight;
    bool is_direct;
};

struct graph {
    const struct walk *walk;
    const struct output *output;
    double total;
    ranked_array nodes;
    size_t dropped_nodes, dropped_edges;
    ARRAY(struct drawn_edge) edges;
};

/* Writes text inside a quoted string, where Graphviz gives a meaning to backslashes and to HTML entities. */
static void write_text(FILE *out, const char *text, size_t max_characters)
{
    struct bytes rest = bytes_of(text);

    for (size_t i = 0; rest.size && i < max_characters; i++) {
        struct bytes character = text_take_printable(&rest);
        if (*character.data == '"' || *character.data == '\\')
            fputc('\\', out);
        fwrite(character.data, 1, character.size, out);
        if (*character.data == '&')
            fputs("amp;", out);
    }
    if (rest.size)
        fputs("...", out);
}

static double share_of(const struct graph *graph, struct amount amount)
{
    return graph->total ? fabs((double)output_value(graph->output, amount)) / graph->total : 0;
}

/* Returns the number of each frame's node, from 1, or 0 if it is dropped. */
static id_array choose_nodes(struct graph *graph, const struct ranking *ranking, double fraction)
{
    struct ranking_order order = {.by_cumulative = true, .by_mean = graph->output->mean};
    id_array numbers = {0};
    size_t kept = 0;

    graph->nodes = ranking_rows(&ranking->table, NULL, order);
    if (!array_extend(walk_arena(graph->walk), &numbers, graph->walk->view->tree.frames.count))
        return numbers;
    while (kept < output_row_count(graph->output, graph->nodes.count) &&
           share_of(graph, graph->nodes.items[kept].cumulative[0]) >= fraction) {
        numbers.items[graph->nodes.items[kept].key.frame] = (uint32_t)kept + 1;
        kept++;
    }
    graph->dropped_nodes = graph->nodes.count - kept;
    graph->nodes.count = kept;
    return numbers;
}

static int compare_edges(const void *left, const void *right)
{
    const struct drawn_edge *a = left, *b = right;

    if (a->weight.value != b->weight.value)
        return COMPARE(llabs(b->weight.value), llabs(a->weight.value));
    return a->key.caller != b->key.caller ? COMPARE(a->key.caller, b->key.caller)
                                          : COMPARE(a->key.callee, b->key.callee);
}

static void choose_edges(struct graph *graph, const struct call_graph *calls, double fraction)
{
    for (size_t i = 0; i < calls->sums.count; i++) {
        const struct call *edge = &calls->table.calls.items[i];
        struct amount weight = wide_amount_divide(calls->sums.items[i], walk_divisor(graph->walk));
        /* As in pprof, a function that calls itself has no edge. */
        if (amount_is_zero(weight) || edge->key.caller == edge->key.callee)
            continue;
        if (share_of(graph, weight) >= fraction)
            array_add(walk_arena(graph->walk), &graph->edges, (struct drawn_edge){edge->key, weight, edge->is_direct});
        else
            graph->dropped_edges++;
    }
    if (graph->edges.count)
        qsort(graph->edges.items, graph->edges.count, sizeof *graph->edges.items, compare_edges);
}

static void write_amount(const struct graph *graph, const char *prefix, struct amount amount)
{
    const struct output *output = graph->output;
    int64_t value = output_value(output, amount);
    struct label percentage = unit_percentage(value, output_value(output, graph->walk->absolute_total));

    fprintf(output->out, "%s%s (%s)", prefix, output_label(output, graph->walk->scope->unit, value).text,
            percentage.text + strspn(percentage.text, " "));
}

/* Maps a share of the total to a saturation, from 0 for grey to 1 for red. The square root keeps small shares visible.
 */
static double heat(double share)
{
    return fmin(sqrt(share), 1);
}

static void write_node(const struct graph *graph, size_t index, double largest_self_share)
{
    const struct ranked *node = &graph->nodes.items[index];
    const struct view *view = graph->walk->view;
    const char *name = view_label(view, node->key.frame);
    const struct frame *frame = &view->tree.frames.items[node->key.frame];
    double warmth = heat(share_of(graph, node->cumulative[0]));
    FILE *out = graph->output->out;

    fprintf(out, "N%zu [label=\"", index + 1);
    write_text(out, function_short_name(call_tree_string(&view->tree, frame->name), walk_arena(graph->walk)),
               LABEL_MAX_CHARACTERS);
    if (frame->line) {
        fputs("\\n", out);
        write_text(out, text_base_name(call_tree_string(&view->tree, frame->file)), LABEL_MAX_CHARACTERS);
        fprintf(out, ":%d", frame->line);
    }
    if (frame->address)
        fprintf(out, "\\n0x%llx", (unsigned long long)frame->address);
    write_amount(graph, "\\nself ", node->self[0]);
    write_amount(graph, "\\ncum ", node->cumulative[0]);
    fputs("\" tooltip=\"", out);
    write_text(out, name, TOOLTIP_MAX_CHARACTERS);
    fprintf(out, "\" fontsize=%.0f color=\"0.02 %.2f 0.65\" fillcolor=\"0.04 %.2f 0.98\"]\n",
            10 + 14 * heat(share_of(graph, node->self[0]) / largest_self_share), warmth, 0.3 * warmth);
}

static void write_edge(const struct graph *graph, const struct drawn_edge *edge)
{
    double share = fmin(share_of(graph, edge->weight), 1);

    fprintf(graph->output->out, "N%u -> N%u [label=\" %s\" weight=%.0f penwidth=%.1f color=\"0.02 %.2f 0.65\"%s]\n",
            edge->key.caller, edge->key.callee,
            output_label(graph->output, graph->walk->scope->unit, output_value(graph->output, edge->weight)).text,
            1 + 100 * share, 1 + 5 * share, heat(share), edge->is_direct ? "" : " style=dotted");
}

static void write_legend(const struct graph *graph, struct graph_fractions fractions)
{
    const struct walk *walk = graph->walk;
    FILE *out = graph->output->out;

    fputs("labelloc=t labeljust=l fontname=\"sans-serif\" label=\"", out);
    write_text(out, heading_title(walk->scope, &walk->observation, walk_arena(walk)), TOOLTIP_MAX_CHARACTERS);
    fputs("\\l", out);
    write_text(out, heading_total(walk, graph->output), TOOLTIP_MAX_CHARACTERS);
    for (size_t i = 0; i < walk->scope->remarks.count; i++) {
        fputs("\\l", out);
        write_text(out, walk->scope->remarks.items[i], TOOLTIP_MAX_CHARACTERS);
    }
    fprintf(out,
            "\\lDropped %zu nodes (cum under %g%%%s) and %zu edges (under %g%%). A dotted edge passes through dropped "
            "nodes.\\l\"\n",
            graph->dropped_nodes, 100 * fractions.node, graph->output->limit ? ", or past the limit" : "",
            graph->dropped_edges, 100 * fractions.edge);
}

static void write_graph(const struct graph *graph, struct graph_fractions fractions)
{
    const struct output *output = graph->output;
    double largest_self_share = 1e-9; /* It is a divisor, so it must not be 0. */

    for (size_t i = 0; i < graph->nodes.count; i++)
        largest_self_share = fmax(largest_self_share, share_of(graph, graph->nodes.items[i].self[0]));

    fputs("digraph profile {\n", output->out);
    write_legend(graph, fractions);
    fputs("node [shape=box style=filled fontname=\"sans-serif\"]\nedge [fontname=\"sans-serif\" fontsize=11]\n",
          output->out);
    for (size_t i = 0; i < graph->nodes.count; i++)
        write_node(graph, i, largest_self_share);
    for (size_t i = 0; i < graph->edges.count; i++)
        write_edge(graph, &graph->edges.items[i]);
    fputs("}\n", output->out);
}

/* If `text` is NULL, `fraction` keeps its default. */
static bool parse_fraction(const char *option, const char *text, double *fraction, struct error *err)
{
    char *end;

    if (!text)
        return true;
    *fraction = strtod(text, &end);
    return (!*end && *fraction >= 0 && *fraction <= 1) ||
           error_set(err, ERROR_USAGE, "%s: \"%s\" is not a number from 0 to 1", option, text);
}

static bool parse_fractions(const struct report_options *options, struct graph_fractions *fractions, struct error *err)
{
    *fractions = (struct graph_fractions){.node = 0.005, .edge = 0.001};
    return parse_fraction("--node-fraction", options->own_text[NODE_FRACTION], &fractions->node, err) &&
           parse_fraction("--edge-fraction", options->own_text[EDGE_FRACTION], &fractions->edge, err);
}

static bool prepare_graph(struct report_request *request, struct error *err)
{
    struct graph_fractions fractions;

    return parse_fractions(request->options, &fractions, err);
}

static bool run_graph(struct report_run *run, struct error *err)
{
    struct graph_fractions fractions;
    struct ranking ranking;
    struct call_graph calls;

    if (!parse_fractions(run->request->options, &fractions, err) ||
        !report_resolve(run, (struct resolve_rules){0}, err) || !report_rank(run, &run->scope, &ranking, err))
        return false;

    const struct output *output = &run->request->output;
    struct graph graph = {&ranking.walk, output, (double)output_value(output, ranking.walk.absolute_total)};
    call_graph_init(&calls, &run->scope, &run->view, choose_nodes(&graph, &ranking, fractions.node));
    if (!report_read(run, run->dataset, &calls.walk, err))
        return false;
    choose_edges(&graph, &calls, fractions.edge);
    write_graph(&graph, fractions);
    return true;
}

const struct report graph_report = {
    .name = "graph",
    .help = "Make a call graph",
    .option_groups = OPTIONS_LIMIT,
    .options = graph_options,
    .formats = {AS_DOT, AS_SVG, END_OF_FORMATS},
    .prepare = prepare_graph,
    .run = run_graph,
};

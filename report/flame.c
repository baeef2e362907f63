/* report/flame.c: the `flame` report. As HTML it is a flame graph in one file, which web_ui.c writes.
 *
 * As JSON it is the stack set of pprof's web view, whose members docs/reports.md lists. A stack is a list of sources,
 * which are frames, and each source lists its places in the stacks. The stacks are written first, while the sources are
 * collected. Source 0 is the root, with which every stack starts. */
#include "query/function_names.h"
#include "report/reports.h"
#include "report/tree.h"
#include "report/web_ui.h"

/* Bazel compiles in this folder. Like pprof, the report cuts it from the start of a file name. */
#define BUILD_FOLDER "/proc/self/cwd/"

struct place {
    uint32_t stack, position;
};

struct source {
    uint32_t frame;
    int64_t self;
    ARRAY(struct place) places;
};

struct stack_set {
    const struct summary *summary;
    struct json_writer json;
    uint32_t *source_of_frame; /* A frame's entry is 0 until a stack has used it. */
    ARRAY(struct source) sources;
    struct string_table full_names; /* It shows which names have been written before. */
};

/* Only the outermost place of a recursion is listed, so that the values at a source's places add up to its total. */
static void add_place(struct stack_set *set, uint32_t index, struct place place)
{
    struct source *source = &set->sources.items[index];

    if (!source->places.count || source->places.items[source->places.count - 1].stack != place.stack)
        array_add(summary_arena(set->summary), &source->places, place);
}

static void write_stack(struct stack_set *set, uint32_t number, int64_t value, const id_array *frames)
{
    uint32_t index = 0;

    json_open_row(&set->json);
    json_write_integer(&set->json, "Value", value);
    json_open_array(&set->json, "Sources");
    json_write_integer(&set->json, NULL, 0);
    add_place(set, 0, (struct place){number, 0});
    for (uint32_t i = 0; i < frames->count; i++) {
        uint32_t *known = &set->source_of_frame[frames->items[i]];
        if (!*known) {
            array_add(summary_arena(set->summary), &set->sources, (struct source){.frame = frames->items[i]});
            *known = (uint32_t)set->sources.count - 1;
        }
        index = *known;
        add_place(set, index, (struct place){number, i + 1});
        json_write_integer(&set->json, NULL, index);
    }
    json_close_array(&set->json);
    json_close_object(&set->json);
    set->sources.items[index].self = add_saturating(set->sources.items[index].self, value);
}

/* A source whose full name is already in use, such as an inlined copy of a function, gets its index appended. */
static const char *unique_name(struct stack_set *set, size_t index, const char *full_name)
{
    size_t known_names = set->full_names.strings.count;

    if (index == 0)
        return "";
    if (string_table_add(&set->full_names, full_name) == known_names)
        return full_name;
    return arena_printf(summary_arena(set->summary), "%s#%zu", full_name, index);
}

static void write_source(struct stack_set *set, size_t index)
{
    const struct call_tree *tree = summary_tree(set->summary);
    const struct source *source = &set->sources.items[index];
    const struct frame *frame = &tree->frames.items[source->frame];
    struct arena *arena = summary_arena(set->summary);
    struct json_writer *json = &set->json;
    const char *name = index ? call_tree_string(tree, frame->name) : "root";
    const char *full_name = frame->line ? arena_printf(arena, "%s:%d", name, frame->line) : name;
    const char *file = call_tree_string(tree, frame->file);

    if (bytes_start_with(bytes_of(file), BUILD_FOLDER))
        file += strlen(BUILD_FOLDER);
    json_open_row(json);
    json_write_string(json, "FullName", full_name);
    json_write_string(json, "FileName", file);
    json_write_string(json, "UniqueName", unique_name(set, index, full_name));
    json_write_bool(json, "Inlined", frame->flags & FRAME_INLINED);
    json_write_integer(json, "Color", index ? function_color(name) : 0);
    /* The names get shorter and shorter, so that a viewer can show the first one that fits in the box. */
    json_open_array(json, "Display");
    for (const char *shown = function_short_name(full_name, arena); shown; shown = function_name_tail(shown))
        json_write_string(json, NULL, shown);
    json_close_array(json);
    json_write_integer(json, "Self", source->self);
    json_open_array(json, "Places");
    for (size_t i = 0; i < source->places.count; i++) {
        json_open_object(json, NULL);
        json_write_integer(json, "Stack", source->places.items[i].stack);
        json_write_integer(json, "Pos", source->places.items[i].position);
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
}

static void write_header(struct json_writer *json, const struct summary *summary, const struct output *output)
{
    const struct scope *scope = summary->walk.scope;
    const char *unit = "";
    double scale = 1;

    /* If no unit was asked for, this gives the default of the family, which is seconds or bytes. */
    if (unit_find(scope->unit))
        scale = unit_scale(1, scope->unit, unit_find(output->unit) ? output->unit : "", &unit);
    json_write_integer(json, "Total", output_value(output, summary->walk.absolute_total));
    json_write_real(json, "Scale", scale, 15);
    json_write_string(json, "Type",
                      arena_printf(summary_arena(summary), "%s%s", output->mean ? "mean_" : "", scope->filter.event));
    json_write_string(json, "Unit", unit);
}

static bool write_stack_set(const struct summary *summary, const struct output *output, struct error *err)
{
    struct arena *arena = summary_arena(summary);
    struct stack_set set = {
        .summary = summary,
        .json = {output->out},
        .source_of_frame = arena_array(arena, summary_tree(summary)->frames.count, sizeof *set.source_of_frame),
    };
    id_array frames = {0};
    uint32_t stack_count = 0;

    array_add(arena, &set.sources, (struct source){0});
    if (!set.source_of_frame || !set.sources.count || !string_table_init(&set.full_names, arena))
        return arena_error(arena, err);
    json_open_object(&set.json, NULL);
    write_header(&set.json, summary, output);
    json_open_array(&set.json, "Stacks");
    for (size_t i = 0; i < summary->rows.count && !ferror(output->out) && !arena->failure; i++) {
        if (!summary->rows.items[i].amount.value)
            continue;
        summary_stack(summary, summary->rows.items[i].key.node, &frames);
        write_stack(&set, stack_count++, summary->rows.items[i].amount.value, &frames);
    }
    json_close_array(&set.json);
    json_open_array(&set.json, "Sources");
    for (size_t i = 0; i < set.sources.count && !ferror(output->out); i++)
        write_source(&set, i);
    json_close_array(&set.json);
    return json_finish(&set.json, err);
}

/* The file is pruned unless the user says otherwise, which keeps it to a few MB. */
static bool prepare_flame(struct report_request *request, struct error *err)
{
    request->view.by_source = request->output.format == AS_JSON;
    if (request->output.format == AS_HTML && !request->options->max_nodes)
        request->shape.max_nodes = OVERVIEW_MAX_NODES;
    return true;
}

static bool run_flame(struct report_run *run, struct error *err)
{
    const struct output *output = &run->request->output;
    struct drawn_tree tree;

    if (!report_resolve(run, (struct resolve_rules){0}, err) || !tree_read(run, output->format == AS_HTML, &tree, err))
        return false;
    return output->format == AS_JSON ? write_stack_set(&tree.summary, output, err)
                                     : web_ui_write_standalone(&tree, output, err);
}

const struct report flame_report = {
    .name = "flame",
    .help = "Make a flame graph, as one HTML file or as JSON",
    .option_groups = OPTIONS_PRUNING | OPTIONS_TREE,
    .formats = {AS_HTML, AS_JSON, END_OF_FORMATS},
    .prepare = prepare_flame,
    .run = run_flame,
};

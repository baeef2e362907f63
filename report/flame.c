#include "report/flame.h"

#include <inttypes.h>
#include <sha2.h>

#include "query/function_names.h"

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
    FILE *out;
    uint32_t *source_of_frame; /* 0, the root's, until it is first used. */
    ARRAY(struct source) sources;
    struct string_table full_names;
};

uint32_t stack_set_color(const char *function_name)
{
    struct bytes package = function_package(function_name);
    uint8_t digest[SHA256_DIGEST_LENGTH];
    SHA2_CTX context;

    SHA256Init(&context);
    SHA256Update(&context, package.data, package.size);
    SHA256Final(digest, &context);
    return digest[0] | (uint32_t)digest[1] << 8 | (digest[2] & 0xfU) << 16;
}

/* Only the outermost place of a recursion is listed, so that the values at a source's places add up to its total. */
static void add_place(struct stack_set *set, uint32_t index, struct place place)
{
    struct source *source = &set->sources.items[index];

    if (!source->places.count || source->places.items[source->places.count - 1].stack != place.stack)
        array_add(set->summary->arena, &source->places, place);
}

static void write_stack(struct stack_set *set, uint32_t number, int64_t value, const id_array *frames)
{
    uint32_t index = 0;

    fprintf(set->out, "%s\n{\"Value\":%" PRId64 ",\"Sources\":[0", comma(number), value);
    add_place(set, 0, (struct place){number, 0});
    for (uint32_t i = 0; i < frames->count; i++) {
        uint32_t *known = &set->source_of_frame[frames->items[i]];
        if (!*known) {
            array_add(set->summary->arena, &set->sources, (struct source){.frame = frames->items[i]});
            *known = (uint32_t)set->sources.count - 1;
        }
        index = *known;
        add_place(set, index, (struct place){number, i + 1});
        fprintf(set->out, ",%" PRIu32, index);
    }
    fputs("]}", set->out);
    set->sources.items[index].self = add_saturating(set->sources.items[index].self, value);
}

static void write_names(struct stack_set *set, size_t index)
{
    const struct call_tree *tree = summary_tree(set->summary);
    const struct frame *frame = &tree->frames.items[set->sources.items[index].frame];
    struct arena *arena = set->summary->arena;
    const char *name = index ? call_tree_string(tree, frame->name) : "root",
               *file = call_tree_string(tree, frame->file);
    const char *full_name = frame->line ? arena_printf(arena, "%s:%d", name, frame->line) : name;
    size_t known_names = set->full_names.strings.count;
    bool is_first = !index || string_table_add(&set->full_names, full_name) == known_names;

    json_write_member(set->out, "{", "FullName", full_name);
    json_write_member(set->out, ",", "FileName",
                      file + (bytes_start_with(bytes_of(file), BUILD_FOLDER) ? strlen(BUILD_FOLDER) : 0));
    json_write_member(set->out, ",", "UniqueName",
                      !index     ? ""
                      : is_first ? full_name
                                 : arena_printf(arena, "%s#%zu", full_name, index));
    fprintf(set->out, ",\"Inlined\":%s,\"Color\":%" PRIu32 ",\"Display\":[",
            frame->flags & FRAME_INLINED ? "true" : "false", index ? stack_set_color(name) : 0);
    const char *shown = function_short_name(full_name, arena);
    for (size_t i = 0; shown; i++, shown = function_name_tail(shown)) {
        fputs(comma(i), set->out);
        json_write_string(set->out, shown);
    }
    fputc(']', set->out);
}

static void write_source(struct stack_set *set, size_t index)
{
    const struct source *source = &set->sources.items[index];

    fprintf(set->out, "%s\n", comma(index));
    write_names(set, index);
    fprintf(set->out, ",\"Self\":%" PRId64 ",\"Places\":[", source->self);
    for (size_t i = 0; i < source->places.count; i++)
        fprintf(set->out, "%s{\"Stack\":%" PRIu32 ",\"Pos\":%" PRIu32 "}", comma(i), source->places.items[i].stack,
                source->places.items[i].position);
    fputs("]}", set->out);
}

static void write_header(const struct summary *summary, const struct output *output)
{
    const struct scope *scope = summary->scope;
    const char *unit = "";
    /* With no unit asked for, this gives the family's own: seconds or bytes. */
    double scale =
        unit_find(scope->unit) ? unit_scale(1, scope->unit, unit_find(output->unit) ? output->unit : "", &unit) : 1;

    fprintf(output->out, "{\"Total\":%" PRId64 ",\"Scale\":%.15g", output_value(output, summary->absolute_total),
            scale);
    json_write_member(output->out, ",", "Type",
                      arena_printf(summary->arena, "%s%s", output->mean ? "mean_" : "", scope->filter.event));
    json_write_member(output->out, ",", "Unit", unit);
}

void stack_set_write(const struct summary *summary, const struct output *output)
{
    struct stack_set set = {
        .summary = summary,
        .out = output->out,
        .source_of_frame =
            arena_array(summary->arena, summary_tree(summary)->frames.count, sizeof *set.source_of_frame),
    };
    id_array frames = {0};
    uint32_t stack_count = 0;

    array_add(summary->arena, &set.sources, (struct source){0});
    if (!set.source_of_frame || !set.sources.count || !string_table_init(&set.full_names, summary->arena))
        return;
    write_header(summary, output);
    fputs(",\"Stacks\":[", set.out);
    for (size_t i = 0; i < summary->rows.count && !ferror(set.out) && !summary->arena->failure; i++) {
        if (!summary->rows.items[i].amount.value)
            continue;
        summary_stack(summary, summary->rows.items[i].key.node, &frames);
        write_stack(&set, stack_count++, summary->rows.items[i].amount.value, &frames);
    }
    fputs("],\"Sources\":[", set.out);
    for (size_t i = 0; i < set.sources.count && !ferror(set.out); i++)
        write_source(&set, i);
    fputs("]}\n", set.out);
}

/* decoders/otlp/stacks.c: a location becomes one frame for each of its lines. One that names no function becomes an
 * unsymbolized frame, with the build id of its mapping, by which the resolvers can find its symbols. */
#include "decoders/otlp/stacks.h"

#include <ctype.h>

#include "core/text.h"
#include "decoders/frames.h"
#include "decoders/jfr/stacks.h"

#define JAVA_NO_LINE 65535 /* jfrconv writes the line number -1 in 16 bits. */
#define PACKAGE_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789_"

bool otlp_stacks_init(struct otlp_stacks *stacks, const Otlp__Dictionary *dictionary,
                      const struct decode_options *options, struct arena *scratch)
{
    *stacks = (struct otlp_stacks){
        dictionary,
        options,
        scratch,
        arena_array(scratch, dictionary->n_stack_table + 1, sizeof *stacks->stacks),
        arena_array(scratch, dictionary->n_location_table + 1, sizeof *stacks->locations),
    };
    return stacks->stacks && stacks->locations;
}

void otlp_stacks_begin(struct otlp_stacks *stacks, struct call_tree *tree, bool measures_memory)
{
    stacks->tree = tree;
    stacks->tree_number++;
    stacks->marks_allocating = measures_memory && !stacks->options->raw;
    stacks->location_frames.count = 0;
}

/* Many entries can refer to one string, so no more of a long one is looked at than is kept. */
static struct bytes bounded(const char *text)
{
    return (struct bytes){(const uint8_t *)text, strnlen(text, TEXT_MAX_BYTES + 1)};
}

static uint32_t add_string(struct otlp_stacks *stacks, int32_t position)
{
    return string_table_intern(&stacks->tree->strings, bounded(otlp_string(stacks->dictionary, position)));
}

static uint32_t add_mapping(struct otlp_stacks *stacks, int32_t position)
{
    if (!position)
        return 0;
    const Otlp__Mapping *entry = stacks->dictionary->mapping_table[position];
    struct mapping mapping = {entry->memory_start, entry->memory_limit, entry->file_offset,
                              .file = add_string(stacks, entry->filename_strindex)};
    struct otlp_attribute build_id;

    if (otlp_attribute_find(&build_id, stacks->dictionary, entry->attribute_indices, entry->n_attribute_indices,
                            OTLP_BUILD_ID))
        mapping.build_id = string_table_intern(&stacks->tree->strings, bounded(build_id.value));
    return call_tree_mapping(stacks->tree, &mapping);
}

/* Whether a name looks like "java/lang/Thread.run": packages, a class and a method. Go's "net/http.Get" does not, as
 * the last part before its dot is in lower case. With dots between its packages, only a class with a "$" needs work. */
static bool is_java_method(const char *name)
{
    const char *class = name, *separators = strchr(name, '$') ? "/." : "/";

    for (size_t length;
         (length = strspn(class, PACKAGE_CHARACTERS)) && class[length] && strchr(separators, class[length]);)
        class += length + 1;
    return (isupper((unsigned char)*class) || *class == '$') && strchr(class, '.') && !strpbrk(class, " (:");
}

/* async-profiler's converter writes classes as the JVM has them. This spells them as the JFR decoder does, so that a
 * method has one name, however it arrives. */
static uint32_t spell_java_method(struct otlp_stacks *stacks, const char *name)
{
    const char *method = strrchr(name, '.');
    byte_array *text = &stacks->name;

    text->count = 0;
    if (!array_reserve(stacks->scratch, text, strlen(name) + 1) || !text->items)
        return 0;
    char *class = (char *)text->items;
    snprintf(class, (size_t)(method - name) + 1, "%s", name);
    for (char *slash = class; (slash = strchr(slash, '/'));)
        *slash = '.';
    jfr_class_name_fold(class);
    memcpy(class + strlen(class), method, strlen(method) + 1);
    return string_table_add(&stacks->tree->strings, class);
}

static void correct_frame(struct otlp_stacks *stacks, struct frame *frame)
{
    const char *name = call_tree_string(stacks->tree, frame->name);
    bool may_be_java = !frame->address && !frame->file;

    if (may_be_java && frame->line == JAVA_NO_LINE)
        frame->line = 0;
    if (may_be_java && is_java_method(name))
        frame->name = spell_java_method(stacks, name);
    else
        frame->name = frame_demangled_name(&stacks->tree->strings, frame->name);
}

/* `frame` has the location's address, mapping and flags filled in. `line` is NULL if the location has none. */
static uint32_t add_frame(struct otlp_stacks *stacks, struct frame frame, const Otlp__Line *line)
{
    const Otlp__Function *function =
        OTLP_ENTRY(stacks->dictionary, function_table, line ? line->function_index : 0, &(Otlp__Function){0});

    frame.name = line ? add_string(stacks, function->name_strindex) : 0;
    if (line && !frame.name)
        frame.name = add_string(stacks, function->system_name_strindex);
    if (!line || (!frame.name && !function->filename_strindex))
        return call_tree_unsymbolized_frame(stacks->tree, frame.mapping, frame.address,
                                            stacks->marks_allocating ? FRAME_ALLOCATING : 0);
    frame.file = add_string(stacks, function->filename_strindex);
    frame.start_line = frame_line_number(function->start_line);
    frame.line = frame_line_number(line->line);
    if (!frame.name)
        frame.name = string_table_add(&stacks->tree->strings, FRAME_UNKNOWN);
    if (!stacks->options->raw)
        correct_frame(stacks, &frame);
    return call_tree_frame(stacks->tree, &frame);
}

static struct otlp_translated add_location(struct otlp_stacks *stacks, int32_t position)
{
    const Otlp__Location *location = OTLP_ENTRY(stacks->dictionary, location_table, position, &(Otlp__Location){0});
    struct frame frame = {.address = location->address, .mapping = add_mapping(stacks, location->mapping_index)};
    id_array *frames = &stacks->location_frames;
    size_t first = frames->count;

    if (!location->n_lines)
        array_add(stacks->scratch, frames, add_frame(stacks, frame, NULL));
    for (size_t i = 0; i < MIN(location->n_lines, STACK_MAX_DEPTH + 1); i++) {
        frame.flags = i + 1 < location->n_lines ? FRAME_INLINED : 0;
        array_add(stacks->scratch, frames, add_frame(stacks, frame, location->lines[i]));
    }
    return (struct otlp_translated){stacks->tree_number, (uint32_t)first, (uint32_t)(frames->count - first)};
}

uint32_t otlp_stacks_node(struct otlp_stacks *stacks, int32_t position)
{
    const Otlp__Stack *stack = OTLP_ENTRY(stacks->dictionary, stack_table, position, &(Otlp__Stack){0});
    struct otlp_translated *node = &stacks->stacks[position];
    id_array *frames = &stacks->frames;

    if (node->tree_number == stacks->tree_number)
        return node->first;
    /* One frame more than a stack can keep is enough to show that it is cut. */
    frames->count = 0;
    for (size_t i = 0; i < stack->n_location_indices && frames->count <= STACK_MAX_DEPTH; i++) {
        struct otlp_translated *location = &stacks->locations[stack->location_indices[i]];
        if (location->tree_number != stacks->tree_number)
            *location = add_location(stacks, stack->location_indices[i]);
        for (uint32_t j = 0; j < location->count; j++)
            array_add(stacks->scratch, frames, stacks->location_frames.items[location->first + j]);
    }
    *node = (struct otlp_translated){stacks->tree_number, call_tree_stack(stacks->tree, frames->items, frames->count,
                                                                          stacks->options->max_stack_depth, false)};
    return node->first;
}

/* decoders/otlp/dictionary.c: each table of the dictionary is a hash table of ours, whose ids are its positions.
 *
 * The call tree has a frame for each inlined function, while OTLP has one location for all the functions at an address.
 * A frame that has no symbol is written with no function, so that the receiver can look for one. */
#include "decoders/otlp/dictionary.h"

#include <nettle/base16.h>
#include <xxhash.h>

#include "core/attributes.h"
#include "core/scanner.h"
#include "decoders/protobuf/codec.h"

/* Sets `position` to that of the entry with this key. Returns its message if it is new and has yet to be filled in,
 * and otherwise NULL. */
static void *add_entry(struct otlp_dictionary *dictionary, entry_table *table, struct entry_key key,
                       const ProtobufCMessageDescriptor *type, int32_t *position)
{
    size_t known = table->count;
    uint32_t id = table_intern(dictionary->arena, table, &key);

    *position = id == NO_ID ? 0 : (int32_t)id;
    if (id != known)
        return NULL;
    table->items[id].message = message_new(type, dictionary->arena);
    return table->items[id].message;
}

/* A link has ids of their full length even if they are zeros, as some receivers insist on that. */
static void allocate_ids(Otlp__Link *link, struct arena *arena)
{
    link->trace_id = (ProtobufCBinaryData){OTLP_TRACE_ID_BYTES, arena_array(arena, OTLP_TRACE_ID_BYTES, 1)};
    link->span_id = (ProtobufCBinaryData){OTLP_SPAN_ID_BYTES, arena_array(arena, OTLP_SPAN_ID_BYTES, 1)};
}

bool otlp_dictionary_init(struct otlp_dictionary *dictionary, const struct call_tree *tree, struct arena *arena)
{
    const struct entry_key none = {0};
    int32_t position;

    *dictionary = (struct otlp_dictionary){tree, arena};
    add_entry(dictionary, &dictionary->mappings, none, &otlp__mapping__descriptor, &position);
    add_entry(dictionary, &dictionary->locations, none, &otlp__location__descriptor, &position);
    add_entry(dictionary, &dictionary->functions, none, &otlp__function__descriptor, &position);
    add_entry(dictionary, &dictionary->attributes, none, &otlp__attribute__descriptor, &position);
    add_entry(dictionary, &dictionary->stacks, none, &otlp__stack__descriptor, &position);

    Otlp__Link *link = add_entry(dictionary, &dictionary->links, none, &otlp__link__descriptor, &position);
    if (link)
        allocate_ids(link, arena);
    return string_table_init(&dictionary->strings, arena) && !arena->failure;
}

int32_t otlp_dictionary_string(struct otlp_dictionary *dictionary, const char *text)
{
    return (int32_t)string_table_add(&dictionary->strings, text);
}

static int32_t add_tree_string(struct otlp_dictionary *dictionary, uint32_t id)
{
    return otlp_dictionary_string(dictionary, call_tree_string(dictionary->tree, id));
}

/* Attributes and links */

Otlp__AnyValue *otlp_text_value(const char *text, struct arena *arena)
{
    Otlp__AnyValue *value = message_new(&otlp__any_value__descriptor, arena);

    if (value) {
        value->value_case = OTLP__ANY_VALUE__VALUE_STRING_VALUE;
        value->string_value = (char *)text;
    }
    return value;
}

int32_t otlp_dictionary_attribute(struct otlp_dictionary *dictionary, const char *key, const char *value)
{
    /* The value is written in place, which every receiver understands. Here it is identified by its hash. */
    uint64_t hash = XXH3_64bits(value, strlen(value));
    int32_t key_position = otlp_dictionary_string(dictionary, key), position;
    Otlp__Attribute *attribute = add_entry(dictionary, &dictionary->attributes,
                                           (struct entry_key){{(uint32_t)key_position, (uint32_t)hash, hash >> 32}},
                                           &otlp__attribute__descriptor, &position);

    if (attribute) {
        attribute->key_strindex = key_position;
        attribute->value = otlp_text_value(arena_printf(dictionary->arena, "%s", value), dictionary->arena);
    }
    return position;
}

/* Moves an id from `set` to `id`, if it has the form that a link needs. Any other stays an attribute. */
static bool take_id(json_t *set, const char *key, uint8_t *id, size_t size)
{
    const char *digits = labels_get(set, key);
    struct base16_decode_ctx decoder;

    if (strlen(digits) != BASE16_ENCODE_LENGTH(size) || !scan_is_made_of(bytes_of(digits), HEX_DIGITS))
        return false;
    base16_decode_init(&decoder);
    base16_decode_update(&decoder, &size, id, strlen(digits), digits);
    json_object_del(set, key);
    return true;
}

static int32_t take_link(struct otlp_dictionary *dictionary, json_t *set)
{
    uint8_t ids[OTLP_TRACE_ID_BYTES + OTLP_SPAN_ID_BYTES] = {0};
    bool has_trace = take_id(set, ATTRIBUTE_TRACE_ID, ids, OTLP_TRACE_ID_BYTES);
    bool has_span = take_id(set, ATTRIBUTE_SPAN_ID, ids + OTLP_TRACE_ID_BYTES, OTLP_SPAN_ID_BYTES);
    XXH128_hash_t hash = XXH3_128bits(ids, sizeof ids);
    struct entry_key key;
    int32_t position = 0;

    memcpy(&key, &hash, sizeof key);
    Otlp__Link *link = has_trace || has_span
                           ? add_entry(dictionary, &dictionary->links, key, &otlp__link__descriptor, &position)
                           : NULL;
    if (link)
        allocate_ids(link, dictionary->arena);
    if (link && !dictionary->arena->failure) {
        memcpy(link->trace_id.data, ids, OTLP_TRACE_ID_BYTES);
        memcpy(link->span_id.data, ids + OTLP_TRACE_ID_BYTES, OTLP_SPAN_ID_BYTES);
    }
    return position;
}

static void fill_context(struct otlp_dictionary *dictionary, const struct sample *sample, Otlp__Sample *context)
{
    json_t *set = sample->attributes ? labels_parse(call_tree_string(dictionary->tree, sample->attributes)) : NULL;
    int32_t *positions = arena_array(dictionary->arena, json_object_size(set) + 1, sizeof *positions);

    context->link_index = take_link(dictionary, set);
    context->attribute_indices = positions;
    if (positions && sample->thread) {
        json_object_del(set, OTLP_THREAD_NAME); /* No key may come twice. */
        positions[context->n_attribute_indices++] =
            otlp_dictionary_attribute(dictionary, OTLP_THREAD_NAME, call_tree_string(dictionary->tree, sample->thread));
    }
    for (void *at = json_object_iter(set); positions && at; at = json_object_iter_next(set, at))
        positions[context->n_attribute_indices++] =
            otlp_dictionary_attribute(dictionary, json_object_iter_key(at), labels_get(set, json_object_iter_key(at)));
    json_decref(set);
}

/* Stacks */

static int32_t add_mapping(struct otlp_dictionary *dictionary, uint32_t id)
{
    const struct mapping *mapping = &dictionary->tree->mappings.items[id];
    int32_t position;
    Otlp__Mapping *entry =
        add_entry(dictionary, &dictionary->mappings, (struct entry_key){{id}}, &otlp__mapping__descriptor, &position);

    if (!entry)
        return position;
    entry->memory_start = mapping->start;
    entry->memory_limit = mapping->limit;
    entry->file_offset = mapping->file_offset;
    entry->filename_strindex = add_tree_string(dictionary, mapping->file);
    entry->attribute_indices = mapping->build_id ? arena_array(dictionary->arena, 1, sizeof(int32_t)) : NULL;
    if (entry->attribute_indices)
        entry->attribute_indices[entry->n_attribute_indices++] =
            otlp_dictionary_attribute(dictionary, OTLP_BUILD_ID, call_tree_string(dictionary->tree, mapping->build_id));
    return position;
}

static Otlp__Line *new_line(struct otlp_dictionary *dictionary, const struct frame *frame)
{
    Otlp__Line *line = message_new(&otlp__line__descriptor, dictionary->arena);

    if (!line)
        return NULL;
    line->line = frame->line;

    Otlp__Function *function = add_entry(dictionary, &dictionary->functions,
                                         (struct entry_key){{frame->name, frame->file, (uint32_t)frame->start_line}},
                                         &otlp__function__descriptor, &line->function_index);
    if (function) {
        function->name_strindex = add_tree_string(dictionary, frame->name);
        function->filename_strindex = add_tree_string(dictionary, frame->file);
        function->start_line = frame->start_line;
    }
    return line;
}

/* Returns the location of `*node` and the frames that it is inlined into, and moves `*node` to their caller. */
static int32_t add_location(struct otlp_dictionary *dictionary, uint32_t *node)
{
    const struct call_tree *tree = dictionary->tree;
    const struct frame *innermost = call_tree_leaf(tree, *node);
    uint32_t first = *node, chain = 0;
    size_t count = 0;
    int32_t position;

    *node = call_tree_location_caller(tree, first);
    for (uint32_t at = first; at != *node; at = tree->nodes.items[at].parent, count++) {
        struct entry_key key = {{chain, tree->nodes.items[at].frame}};
        chain = table_intern(dictionary->arena, &dictionary->chains, &key) + 1;
    }

    Otlp__Location *location = add_entry(dictionary, &dictionary->locations, (struct entry_key){{chain}},
                                         &otlp__location__descriptor, &position);
    if (!location)
        return position;
    location->address = innermost->address;
    location->mapping_index = add_mapping(dictionary, innermost->mapping);
    location->lines =
        innermost->flags & FRAME_UNSYMBOLIZED ? NULL : arena_array(dictionary->arena, count, sizeof(Otlp__Line *));
    for (uint32_t at = first; location->lines && at != *node; at = tree->nodes.items[at].parent)
        location->lines[location->n_lines++] = new_line(dictionary, call_tree_leaf(tree, at));
    return position;
}

static int32_t add_stack(struct otlp_dictionary *dictionary, uint32_t node)
{
    size_t depth = 0;
    int32_t position;
    Otlp__Stack *stack =
        add_entry(dictionary, &dictionary->stacks, (struct entry_key){{node}}, &otlp__stack__descriptor, &position);

    if (!stack)
        return position;
    for (uint32_t at = node; at; at = dictionary->tree->nodes.items[at].parent)
        depth++;
    stack->location_indices = arena_array(dictionary->arena, depth, sizeof *stack->location_indices);
    while (node && stack->location_indices)
        stack->location_indices[stack->n_location_indices++] = add_location(dictionary, &node);
    return position;
}

void otlp_dictionary_describe(struct otlp_dictionary *dictionary, const struct sample *sample, Otlp__Sample *out)
{
    int32_t position;
    Otlp__Sample *context =
        add_entry(dictionary, &dictionary->contexts, (struct entry_key){{sample->thread, sample->attributes}},
                  &otlp__sample__descriptor, &position);

    if (context)
        fill_context(dictionary, sample, context);
    else if (!dictionary->arena->failure)
        context = dictionary->contexts.items[position].message;
    if (!context || dictionary->arena->failure)
        return;
    *out = *context;
    out->stack_index = add_stack(dictionary, sample->node);
}

/* The message */

/* Returns the messages of a table as an array of pointers. */
static void *list_entries(const entry_table *table, size_t *count, struct arena *arena)
{
    void **messages = arena_array(arena, table->count, sizeof *messages);

    *count = table->count;
    for (size_t i = 0; messages && i < table->count; i++)
        messages[i] = table->items[i].message;
    return messages;
}

Otlp__Dictionary *otlp_dictionary_finish(struct otlp_dictionary *dictionary)
{
    struct arena *arena = dictionary->arena;
    Otlp__Dictionary *message = message_new(&otlp__dictionary__descriptor, arena);

    if (!message)
        return NULL;
    message->mapping_table = list_entries(&dictionary->mappings, &message->n_mapping_table, arena);
    message->location_table = list_entries(&dictionary->locations, &message->n_location_table, arena);
    message->function_table = list_entries(&dictionary->functions, &message->n_function_table, arena);
    message->link_table = list_entries(&dictionary->links, &message->n_link_table, arena);
    message->attribute_table = list_entries(&dictionary->attributes, &message->n_attribute_table, arena);
    message->stack_table = list_entries(&dictionary->stacks, &message->n_stack_table, arena);
    message->n_string_table = dictionary->strings.strings.count;
    message->string_table = arena_array(arena, message->n_string_table, sizeof *message->string_table);
    for (uint32_t i = 0; message->string_table && i < message->n_string_table; i++)
        message->string_table[i] = (char *)string_table_get(&dictionary->strings, i);
    return arena->failure ? NULL : message;
}

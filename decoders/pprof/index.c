/* decoders/pprof/index.c: the first of the two passes over a profile. Producers write fields in any order, and Go
 * writes the string table last, so samples cannot be understood until all the rest has been read. This pass skips the
 * samples, puts the rest into tables, and checks the references to strings and functions, so that later code can trust
 * them. */
#include "decoders/pprof/reader.h"

#include <inttypes.h>

struct builder {
    struct pprof_index *index;
    struct arena *arena;
    size_t offset; /* The current field starts here in the input. */
    /* Strings usually come last, so only the highest index in use is remembered, and checked at the end. */
    uint64_t highest_string;
    size_t highest_string_offset;
};

static void use_string(struct builder *builder, int64_t string)
{
    if ((uint64_t)string > builder->highest_string) {
        builder->highest_string = (uint64_t)string;
        builder->highest_string_offset = builder->offset;
    }
}

/* Makes room for an item with the id `*key` in one of the index's tables. Returns its position, or that of an item that
 * has the id already, or NO_ID. Items are not hashed for as long as their ids are 1, 2, 3 and so on, because
 * pprof_index_find() needs no hash for those. */
static uint32_t add_item(struct arena *arena, struct index *hashed, void *items, size_t *count, size_t item_size,
                         const uint64_t *key)
{
    uint8_t *bytes = items;
    uint64_t id_there = 0;

    if (*key - 1 < *count)
        memcpy(&id_there, bytes + (*key - 1) * item_size, sizeof id_there);
    if (id_there && id_there == *key)
        return (uint32_t)*key - 1;
    if (*key == *count + 1 && !hashed->capacity)
        return (uint32_t)(*count)++;
    return index_reserve(arena, hashed, *count) ? index_intern(hashed, items, count, item_size, key, sizeof *key)
                                                : NO_ID;
}

#define ADD_ITEM(builder, table, key)                                                                                \
    (array_reserve((builder)->arena, table, 1)                                                                       \
         ? add_item((builder)->arena, &(table)->index, (table)->items, &(table)->count, sizeof *(table)->items, key) \
         : NO_ID)

/* Fails unless ADD_ITEM() has added an item. `position` is its result, and `count` the table's size before it. */
static bool check_new(struct builder *builder, const char *what, uint64_t id, uint32_t position, size_t count,
                      struct error *err)
{
    if (position == NO_ID)
        return arena_error(builder->arena, err);
    return position == count ||
           error_set(err, ERROR_INPUT, "offset %zu: %s %" PRIu64 " is defined twice", builder->offset, what, id);
}

static bool add_mapping(struct builder *builder, const struct pprof_mapping *mapping, struct error *err)
{
    size_t count = builder->index->mappings.count;
    uint32_t position = ADD_ITEM(builder, &builder->index->mappings, &mapping->id);

    if (!check_new(builder, "mapping", mapping->id, position, count, err))
        return false;
    builder->index->mappings.items[position] = *mapping;
    use_string(builder, mapping->filename);
    use_string(builder, mapping->build_id);
    return true;
}

static bool add_function(struct builder *builder, struct pprof_function function, struct error *err)
{
    size_t count = builder->index->functions.count;

    if (!function.id) /* Some .NET profilers leave the id out. */
        function.id = count + 1;
    uint32_t position = ADD_ITEM(builder, &builder->index->functions, &function.id);
    if (!check_new(builder, "function", function.id, position, count, err))
        return false;
    builder->index->functions.items[position] = function;
    use_string(builder, function.name);
    use_string(builder, function.system_name);
    use_string(builder, function.filename);
    return true;
}

static bool add_location(struct builder *builder, const struct pprof_location *location, struct error *err)
{
    struct pprof_index *index = builder->index;
    size_t count = index->locations.count;
    uint32_t position = ADD_ITEM(builder, &index->locations, &location->id);

    if (!check_new(builder, "location", location->id, position, count, err))
        return false;
    if (location->line_count > PPROF_MAX_LINES_PER_LOCATION)
        return error_set(err, ERROR_INPUT, "offset %zu: a location has %zu inlined frames; the limit is %d",
                         builder->offset, location->line_count, PPROF_MAX_LINES_PER_LOCATION);
    index->locations.items[position] = (struct indexed_location){
        .id = location->id,
        .mapping_id = location->mapping_id,
        .address = location->address,
        .first_line = (uint32_t)index->lines.count,
        .line_count = (uint32_t)location->line_count,
    };
    for (size_t i = 0; i < location->line_count; i++)
        array_add(builder->arena, &index->lines, location->lines[i]);
    return true;
}

static bool add_field(struct builder *builder, const struct pprof_field *field, struct error *err)
{
    struct pprof_index *index = builder->index;

    switch (field->tag) {
    case PPROF_MAPPING:
        return add_mapping(builder, &field->mapping, err);
    case PPROF_FUNCTION:
        return add_function(builder, field->function, err);
    case PPROF_LOCATION:
        return add_location(builder, &field->location, err);
    case PPROF_STRING:
        array_add(builder->arena, &index->strings, field->string);
        return true;
    case PPROF_SAMPLE_TYPE:
    case PPROF_PERIOD_TYPE:
        use_string(builder, field->value_type.type);
        use_string(builder, field->value_type.unit);
        if (field->tag == PPROF_PERIOD_TYPE)
            index->period_type = field->value_type;
        else
            array_add(builder->arena, &index->sample_types, field->value_type);
        return index->sample_types.count <= PPROF_MAX_SAMPLE_TYPES ||
               error_set(err, ERROR_INPUT, "offset %zu: there are more than %d sample types", builder->offset,
                         PPROF_MAX_SAMPLE_TYPES);
    default:
        if (field->tag == PPROF_DROP_FRAMES || field->tag == PPROF_KEEP_FRAMES ||
            field->tag == PPROF_DEFAULT_SAMPLE_TYPE)
            use_string(builder, field->number);
        index->numbers[field->tag] = field->number;
        return true;
    }
}

/* The index keeps no offsets, so this reads the locations again to find the offset for the message. */
static bool refuse_undefined_function(struct pprof_decoder *decoder, struct bytes input, uint64_t id, struct error *err)
{
    struct pprof_field field;
    bool found = false;

    pprof_decoder_reset(decoder, input, PPROF_FILTER(PPROF_FAST_LOCATION));
    while (!found && pprof_decoder_next(decoder, &field))
        for (size_t i = 0; i < field.fast_location.function_count; i++)
            found |= field.fast_location.function_ids[i] == id;
    return error_set(err, ERROR_INPUT, "offset %zu: a location refers to function %" PRIu64 ", which is not defined",
                     decoder->field_offset, id);
}

bool pprof_index_build(struct pprof_index *index, struct pprof_decoder *decoder, struct bytes input, struct error *err)
{
    struct builder builder = {.index = index, .arena = decoder->arena};
    struct pprof_field field;

    *index = (struct pprof_index){0};
    pprof_decoder_reset(decoder, input, PPROF_FILTER_ALL & ~PPROF_FILTER(PPROF_SAMPLE));
    while (pprof_decoder_next(decoder, &field)) {
        builder.offset = decoder->field_offset;
        if (!add_field(&builder, &field, err))
            return false;
    }
    if (!pprof_decoder_check(decoder, err))
        return false;
    if (!index->strings.count || index->strings.items[0].size)
        return error_set(err, ERROR_INPUT, "offset %zu: not a valid pprof profile: its string table %s", input.size,
                         index->strings.count ? "does not start with the empty string" : "is missing");
    if (builder.highest_string >= index->strings.count)
        return error_set(err, ERROR_INPUT, "offset %zu: string %" PRId64 " is used, but there are only %zu",
                         builder.highest_string_offset, (int64_t)builder.highest_string, index->strings.count);
    for (size_t i = 0; i < index->lines.count; i++) {
        uint64_t id = index->lines.items[i].function_id;
        if (id && pprof_index_find(&index->functions, id) == NO_ID)
            return refuse_undefined_function(decoder, input, id, err);
    }
    return true;
}

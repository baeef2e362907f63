/* decoders/otlp/digest.c: each table is hashed once, after those that it refers to, so the work grows only with the
 * size of the message. The hashes of things whose order means nothing are added up. */
#include "decoders/otlp/digest.h"

#include <xxhash.h>

#define HASH_OF(...) XXH3_64bits((const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__}))

static uint64_t hash_text(const char *text)
{
    return *text ? XXH3_64bits(text, strlen(text)) : 0;
}

/* An id of zeros is the same as none. */
static uint64_t hash_id(ProtobufCBinaryData id)
{
    for (size_t i = 0; i < id.len; i++)
        if (id.data[i])
            return XXH3_64bits(id.data, id.len);
    return 0;
}

static uint64_t hash_value(const struct otlp_digest *digest, const Otlp__AnyValue *value)
{
    switch (value ? value->value_case : OTLP__ANY_VALUE__VALUE__NOT_SET) {
    case OTLP__ANY_VALUE__VALUE_STRING_VALUE:
        return hash_text(value->string_value);
    case OTLP__ANY_VALUE__VALUE_STRING_VALUE_STRINDEX:
        return digest->strings[value->string_value_strindex];
    case OTLP__ANY_VALUE__VALUE_BOOL_VALUE:
        return value->bool_value ? 1 : 2;
    case OTLP__ANY_VALUE__VALUE_INT_VALUE:
        return XXH3_64bits(&value->int_value, sizeof value->int_value);
    case OTLP__ANY_VALUE__VALUE_DOUBLE_VALUE:
        return XXH3_64bits(&value->double_value, sizeof value->double_value);
    default:
        return 0;
    }
}

static uint64_t sum_attributes(const struct otlp_digest *digest, const int32_t *positions, size_t count)
{
    uint64_t sum = 0;

    for (size_t i = 0; i < count; i++)
        sum += digest->attributes[positions[i]];
    return sum;
}

/* There is one hash more than there are entries, so that position 0 is always there. */
static uint64_t *new_hashes(size_t count, struct arena *arena)
{
    return arena_array(arena, count + 1, sizeof(uint64_t));
}

static uint64_t hash_location(const struct otlp_digest *digest, const Otlp__Dictionary *dictionary,
                              const Otlp__Location *location)
{
    const Otlp__Mapping *mapping = OTLP_ENTRY(dictionary, mapping_table, location->mapping_index, &(Otlp__Mapping){0});
    uint64_t hash = HASH_OF(location->address, digest->strings[mapping->filename_strindex]);

    for (size_t i = 0; i < location->n_lines; i++) {
        const Otlp__Function *function =
            OTLP_ENTRY(dictionary, function_table, location->lines[i]->function_index, &(Otlp__Function){0});
        hash = HASH_OF(hash, digest->strings[function->name_strindex], digest->strings[function->system_name_strindex],
                       digest->strings[function->filename_strindex], (uint64_t)location->lines[i]->line);
    }
    return hash;
}

bool otlp_digest_init(struct otlp_digest *digest, const Otlp__Dictionary *dictionary, struct arena *arena)
{
    uint64_t *locations = new_hashes(dictionary->n_location_table, arena);

    *digest = (struct otlp_digest){
        new_hashes(dictionary->n_string_table, arena), new_hashes(dictionary->n_attribute_table, arena),
        new_hashes(dictionary->n_link_table, arena), new_hashes(dictionary->n_stack_table, arena)};
    if (!locations || !digest->strings || !digest->attributes || !digest->links || !digest->stacks)
        return false;
    for (size_t i = 0; i < dictionary->n_string_table; i++)
        digest->strings[i] = hash_text(dictionary->string_table[i]);
    for (size_t i = 0; i < dictionary->n_attribute_table; i++) {
        const Otlp__Attribute *attribute = dictionary->attribute_table[i];
        digest->attributes[i] = HASH_OF(digest->strings[attribute->key_strindex], hash_value(digest, attribute->value),
                                        digest->strings[attribute->unit_strindex]);
    }
    for (size_t i = 1; i < dictionary->n_link_table; i++)
        digest->links[i] =
            HASH_OF(hash_id(dictionary->link_table[i]->trace_id), hash_id(dictionary->link_table[i]->span_id));
    for (size_t i = 0; i < dictionary->n_location_table; i++)
        locations[i] = hash_location(digest, dictionary, dictionary->location_table[i]);
    for (size_t i = 0; i < dictionary->n_stack_table; i++)
        for (size_t j = 0; j < dictionary->stack_table[i]->n_location_indices; j++)
            digest->stacks[i] = HASH_OF(digest->stacks[i], locations[dictionary->stack_table[i]->location_indices[j]]);
    return true;
}

uint64_t otlp_digest_resource(const struct otlp_digest *digest, const Otlp__Resource *resource)
{
    uint64_t sum = 0;

    for (size_t i = 0; resource && i < resource->n_attributes; i++) {
        const Otlp__KeyValue *pair = resource->attributes[i];
        sum += HASH_OF(*pair->key ? hash_text(pair->key) : digest->strings[pair->key_strindex],
                       hash_value(digest, pair->value));
    }
    return sum;
}

uint64_t otlp_digest_context(const struct otlp_digest *digest, const Otlp__Sample *sample)
{
    return digest->links[sample->link_index] +
           sum_attributes(digest, sample->attribute_indices, sample->n_attribute_indices);
}

uint64_t otlp_digest_profile(const struct otlp_digest *digest, const Otlp__Profile *profile)
{
    uint64_t sum = 0;

    for (size_t i = 0; i < profile->n_samples; i++) {
        const Otlp__Sample *sample = profile->samples[i];
        uint64_t identity = HASH_OF(digest->stacks[sample->stack_index], otlp_digest_context(digest, sample));
        for (size_t j = 0; j < MAX(sample->n_values, sample->n_timestamps_unix_nano); j++)
            sum += HASH_OF(identity, sample->n_values ? (uint64_t)sample->values[j] : 1,
                           sample->n_timestamps_unix_nano ? sample->timestamps_unix_nano[j] : 0);
    }
    return HASH_OF(sum, digest->strings[profile->sample_type->type_strindex],
                   digest->strings[profile->sample_type->unit_strindex], profile->time_unix_nano,
                   profile->duration_nano, (uint64_t)profile->period, hash_id(profile->profile_id),
                   sum_attributes(digest, profile->attribute_indices, profile->n_attribute_indices));
}

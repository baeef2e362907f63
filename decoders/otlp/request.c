/* decoders/otlp/request.c: a message does not say which release of the protocol it follows, and releases before 1.10
 * gave the same field numbers other meanings. Read as 1.10, their values become references to attributes, and leave
 * their samples empty. Either sign refuses the whole message, since its other profiles could pass by chance. Any other
 * fault of a profile refuses only that profile. */
#include "decoders/otlp/request.h"

#include <float.h>
#include <inttypes.h>

#include "core/text.h"

bool otlp_blame_release(struct error *err)
{
    struct error cause = *err;

    if (cause.kind != ERROR_INPUT)
        return false;
    return error_set(err, ERROR_INPUT,
                     "not valid OTLP profiles: %s; the likely cause is a producer that uses a release of OTLP before "
                     "1.10, whose fields mean other things",
                     cause.message);
}

static bool check_position(int32_t position, size_t count, const char *table, struct error *err)
{
    return position == 0 || (position > 0 && (size_t)position < count) ||
           error_set(err, ERROR_INPUT, "it refers to %s %" PRId32 ", which is not defined", table, position);
}

static bool check_positions(const int32_t *positions, size_t position_count, size_t count, const char *table,
                            struct error *err)
{
    for (size_t i = 0; i < position_count; i++)
        if (!check_position(positions[i], count, table, err))
            return false;
    return true;
}

static bool check_string(const Otlp__Dictionary *dictionary, int32_t position, struct error *err)
{
    return check_position(position, dictionary->n_string_table, "string", err);
}

static bool check_attributes(const Otlp__Dictionary *dictionary, const int32_t *positions, size_t count,
                             struct error *err)
{
    return check_positions(positions, count, dictionary->n_attribute_table, "attribute", err);
}

static bool check_value(const Otlp__Dictionary *dictionary, const Otlp__AnyValue *value, struct error *err)
{
    return !value || value->value_case != OTLP__ANY_VALUE__VALUE_STRING_VALUE_STRINDEX ||
           check_string(dictionary, value->string_value_strindex, err);
}

/* The dictionary */

static bool check_location(const Otlp__Dictionary *dictionary, const Otlp__Location *location, struct error *err)
{
    bool ok = check_position(location->mapping_index, dictionary->n_mapping_table, "mapping", err);

    for (size_t i = 0; ok && i < location->n_lines; i++)
        ok = check_position(location->lines[i]->function_index, dictionary->n_function_table, "function", err);
    return ok;
}

static bool check_code(const Otlp__Dictionary *dictionary, struct error *err)
{
    bool ok = true;

    for (size_t i = 0; ok && i < dictionary->n_mapping_table; i++) {
        const Otlp__Mapping *mapping = dictionary->mapping_table[i];
        ok = check_string(dictionary, mapping->filename_strindex, err) &&
             check_attributes(dictionary, mapping->attribute_indices, mapping->n_attribute_indices, err);
    }
    for (size_t i = 0; ok && i < dictionary->n_function_table; i++) {
        const Otlp__Function *function = dictionary->function_table[i];
        ok = check_string(dictionary, function->name_strindex, err) &&
             check_string(dictionary, function->system_name_strindex, err) &&
             check_string(dictionary, function->filename_strindex, err);
    }
    for (size_t i = 0; ok && i < dictionary->n_location_table; i++)
        ok = check_location(dictionary, dictionary->location_table[i], err);
    for (size_t i = 0; ok && i < dictionary->n_stack_table; i++) {
        const Otlp__Stack *stack = dictionary->stack_table[i];
        ok = check_positions(stack->location_indices, stack->n_location_indices, dictionary->n_location_table,
                             "location", err);
    }
    return ok;
}

static bool check_dictionary(const Otlp__Dictionary *dictionary, struct error *err)
{
    bool ok = !*otlp_string(dictionary, 0) || error_set(err, ERROR_INPUT, "its first string is not empty");

    for (size_t i = 0; ok && i < dictionary->n_attribute_table; i++) {
        const Otlp__Attribute *attribute = dictionary->attribute_table[i];
        ok = check_string(dictionary, attribute->key_strindex, err) &&
             check_string(dictionary, attribute->unit_strindex, err) && check_value(dictionary, attribute->value, err);
    }
    for (size_t i = 0; ok && i < dictionary->n_link_table; i++) {
        size_t trace_bytes = dictionary->link_table[i]->trace_id.len,
               span_bytes = dictionary->link_table[i]->span_id.len;
        if ((trace_bytes && trace_bytes != OTLP_TRACE_ID_BYTES) || (span_bytes && span_bytes != OTLP_SPAN_ID_BYTES))
            ok = error_set(err, ERROR_INPUT, "link %zu has ids of %zu and %zu bytes", i, trace_bytes, span_bytes);
    }
    return (ok && check_code(dictionary, err)) || error_wrap(err, "the dictionary");
}

/* Profiles */

/* Up to release 1.8, JSON had "sample" for "samples". Such a profile would otherwise pass as an empty one. */
static bool has_renamed_field(const Otlp__Profile *profile)
{
    for (unsigned i = 0; i < profile->base.n_unknown_fields; i++) {
        const ProtobufCMessageUnknownField *field = &profile->base.unknown_fields[i];
        if (!field->tag && bytes_equal((struct bytes){field->data, field->len}, bytes_of("sample")))
            return true;
    }
    return false;
}

static bool check_release(const Otlp__Dictionary *dictionary, const Otlp__Profile *profile, struct error *err)
{
    if (has_renamed_field(profile))
        return error_set(err, ERROR_INPUT, "a profile has \"sample\" in place of \"samples\"");
    for (size_t i = 0; i < profile->n_samples; i++) {
        const Otlp__Sample *sample = profile->samples[i];
        if (!sample->n_values && !sample->n_timestamps_unix_nano)
            return error_set(err, ERROR_INPUT, "a sample has neither values nor timestamps");
        if (!check_attributes(dictionary, sample->attribute_indices, sample->n_attribute_indices, err))
            return error_wrap(err, "a sample");
    }
    return true;
}

static bool check_resource(const Otlp__Dictionary *dictionary, const Otlp__ResourceProfiles *resource,
                           struct error *err)
{
    for (size_t i = 0; resource->resource && i < resource->resource->n_attributes; i++) {
        const Otlp__KeyValue *pair = resource->resource->attributes[i];
        if (!check_string(dictionary, pair->key_strindex, err) || !check_value(dictionary, pair->value, err))
            return error_wrap(err, "a resource");
    }
    for (size_t i = 0; i < resource->n_scope_profiles; i++)
        for (size_t j = 0; j < resource->scope_profiles[i]->n_profiles; j++)
            if (!check_release(dictionary, resource->scope_profiles[i]->profiles[j], err))
                return false;
    return true;
}

bool otlp_request_check(const Otlp__Request *request, struct error *err)
{
    if (!request->dictionary)
        return !request->n_resource_profiles || error_set(err, ERROR_INPUT, "it has no dictionary");
    if (!check_dictionary(request->dictionary, err))
        return false;
    for (size_t i = 0; i < request->n_resource_profiles; i++)
        if (!check_resource(request->dictionary, request->resource_profiles[i], err))
            return false;
    return true;
}

static bool check_type(const Otlp__Dictionary *dictionary, const Otlp__ValueType *type, struct error *err)
{
    return !type ||
           (check_string(dictionary, type->type_strindex, err) && check_string(dictionary, type->unit_strindex, err));
}

static bool check_sample(const Otlp__Dictionary *dictionary, const Otlp__Sample *sample, struct error *err)
{
    if (sample->n_values && sample->n_timestamps_unix_nano && sample->n_values != sample->n_timestamps_unix_nano)
        return error_set(err, ERROR_INPUT, "it has %zu values for %zu timestamps", sample->n_values,
                         sample->n_timestamps_unix_nano);
    return check_position(sample->stack_index, dictionary->n_stack_table, "stack", err) &&
           check_position(sample->link_index, dictionary->n_link_table, "link", err);
}

bool otlp_profile_check(const Otlp__Dictionary *dictionary, const Otlp__Profile *profile, struct error *err)
{
    if (!check_type(dictionary, profile->sample_type, err) || !check_type(dictionary, profile->period_type, err) ||
        !check_attributes(dictionary, profile->attribute_indices, profile->n_attribute_indices, err))
        return error_wrap(err, "a profile");
    if (!profile->sample_type || !*otlp_string(dictionary, profile->sample_type->type_strindex))
        return error_set(err, ERROR_INPUT, "a profile has no sample type");
    for (size_t i = 0; i < profile->n_samples; i++)
        if (!check_sample(dictionary, profile->samples[i], err))
            return error_wrap(err, "sample %zu of a profile", i);
    return true;
}

/* Attributes */

static void spell_value(struct otlp_attribute *attribute, const Otlp__Dictionary *dictionary,
                        const Otlp__AnyValue *value)
{
    attribute->value = attribute->digits;
    switch (value ? value->value_case : OTLP__ANY_VALUE__VALUE__NOT_SET) {
    case OTLP__ANY_VALUE__VALUE_STRING_VALUE:
        attribute->value = value->string_value;
        break;
    case OTLP__ANY_VALUE__VALUE_STRING_VALUE_STRINDEX:
        attribute->value = otlp_string(dictionary, value->string_value_strindex);
        break;
    case OTLP__ANY_VALUE__VALUE_BOOL_VALUE:
        attribute->value = value->bool_value ? "true" : "false";
        break;
    case OTLP__ANY_VALUE__VALUE_INT_VALUE:
        snprintf(attribute->digits, sizeof attribute->digits, "%" PRId64, value->int_value);
        break;
    case OTLP__ANY_VALUE__VALUE_DOUBLE_VALUE:
        snprintf(attribute->digits, sizeof attribute->digits, "%.*g", DBL_DIG, value->double_value);
        break;
    default:
        attribute->value = "";
    }
}

void otlp_attribute_at(struct otlp_attribute *attribute, const Otlp__Dictionary *dictionary, int32_t position)
{
    const Otlp__Attribute *entry = OTLP_ENTRY(dictionary, attribute_table, position, &(Otlp__Attribute){0});

    attribute->key = otlp_string(dictionary, entry->key_strindex);
    attribute->has_unit = *otlp_string(dictionary, entry->unit_strindex);
    spell_value(attribute, dictionary, entry->value);
}

void otlp_attribute_of_resource(struct otlp_attribute *attribute, const Otlp__Dictionary *dictionary,
                                const Otlp__KeyValue *pair)
{
    attribute->key = *pair->key ? pair->key : otlp_string(dictionary, pair->key_strindex);
    attribute->has_unit = false;
    spell_value(attribute, dictionary, pair->value);
}

bool otlp_attribute_find(struct otlp_attribute *found, const Otlp__Dictionary *dictionary, const int32_t *positions,
                         size_t count, const char *key)
{
    for (size_t i = 0; i < MIN(count, OTLP_MAX_ATTRIBUTES); i++) {
        otlp_attribute_at(found, dictionary, positions[i]);
        if (*found->value && strcmp(found->key, key) == 0)
            return true;
    }
    return false;
}

/* decoders/jfr/pools.c: a checkpoint holds pools, and a pool is a type id, a count, and that many pairs of a key and a
 * value. Nothing in it states a length, so every value is stepped over by its type, and its bytes are noted in one
 * table for the whole chunk. A JVM writes each constant when it is first needed, so all checkpoints of a chunk add
 * up. */
#include "decoders/jfr/pools.h"

#include <inttypes.h>

/* Finding a text takes three steps: a wrapper such as a symbol, its reference, and the pooled string. One more is
 * allowed. There has to be a limit, because references can form a cycle. */
#define TEXT_MAX_STEPS 4

bool jfr_pools_add(struct jfr_pools *pools, struct cursor in, struct error *err)
{
    /* Skip the start time, the duration, the distance to the previous checkpoint, and one byte for the kind. */
    cursor_skip_varints(&in, 3);
    cursor_u8(&in);
    for (size_t pool_count = cursor_count(&in); pool_count > 0 && !in.failed; pool_count--) {
        struct pool_key key = {.type_id = cursor_varint(&in)};
        const struct jfr_type *type = jfr_type_by_id(pools->metadata, key.type_id);
        size_t count = cursor_count(&in);
        if (!type && count > 0)
            return error_set(err, ERROR_INPUT,
                             "a constant pool has type %" PRIu64 ", which the metadata does not define", key.type_id);
        for (; count > 0 && !in.failed; count--) {
            key.key = cursor_varint(&in);
            const uint8_t *start = in.next;
            jfr_skip_value(&in, type);
            uint32_t id = table_intern(pools->arena, &pools->entries, &key);
            if (id == NO_ID)
                return arena_error(pools->arena, err);
            /* A key can be defined twice. The first definition stays, so that a name does not depend on when the chunk
             * was read. */
            if (!pools->entries.items[id].value.data)
                pools->entries.items[id].value = (struct bytes){start, (size_t)(in.next - start)};
        }
        if (in.failed && type)
            return error_set(err, ERROR_INPUT, "the constant pool of %s is malformed", type->name);
    }
    return !in.failed || error_set(err, ERROR_INPUT, "a checkpoint is malformed");
}

static uint32_t find_entry(const struct jfr_pools *pools, const struct jfr_type *type, uint64_t key)
{
    struct pool_key wanted = {type ? type->id : 0, key};

    return type ? table_find(&pools->entries, &wanted) : NO_ID;
}

bool jfr_pools_define(const struct jfr_pools *pools, const struct jfr_type *type, uint64_t key)
{
    return find_entry(pools, type, key) != NO_ID;
}

struct jfr_value jfr_pools_find(struct jfr_pools *pools, const struct jfr_type *type, uint64_t key)
{
    uint32_t id = find_entry(pools, type, key);

    if (id == NO_ID) {
        pools->undefined_count += key != 0;
        return (struct jfr_value){0};
    }
    struct bytes value = pools->entries.items[id].value;
    return (struct jfr_value){type, {value.data, value.data + value.size, false}};
}

struct cursor jfr_value_seek(struct jfr_value object, const struct jfr_field *field)
{
    for (const struct jfr_field *before = object.type->fields; before < field; before++)
        jfr_skip_field(&object.in, before);
    return object.in;
}

static struct jfr_value field_value(struct jfr_pools *pools, struct jfr_value object, const struct jfr_field *field)
{
    if (!field || field->is_array)
        return (struct jfr_value){0};

    struct cursor in = jfr_value_seek(object, field);
    if (field->is_reference)
        return jfr_pools_find(pools, field->type, cursor_varint(&in));
    return (struct jfr_value){field->type, in};
}

struct jfr_value jfr_value_member(struct jfr_pools *pools, struct jfr_value object, const char *name)
{
    return field_value(pools, object, object.type ? jfr_field_by_name(object.type, name) : NULL);
}

uint64_t jfr_value_number(struct jfr_value value)
{
    if (!value.type)
        return 0;
    return value.type->layout == JFR_VARINT ? cursor_varint(&value.in)
           : value.type->layout == JFR_BYTE ? cursor_u8(&value.in)
                                            : 0;
}

bool jfr_value_text(struct jfr_pools *pools, struct jfr_value value, struct arena *arena, byte_array *out)
{
    for (int step = 0; step < TEXT_MAX_STEPS && value.type; step++) {
        if (value.type->layout != JFR_STRING) {
            value = field_value(pools, value, value.type->field_count ? &value.type->fields[0] : NULL);
            continue;
        }
        struct cursor ahead = value.in;
        uint8_t encoding = cursor_u8(&ahead);
        if (encoding != STRING_REFERENCE) {
            jfr_string_read(&value.in, arena, out);
            return encoding != STRING_NULL;
        }
        value = jfr_pools_find(pools, pools->string_type, cursor_varint(&ahead));
    }
    return false;
}

/* decoders/jfr/pools.c: a checkpoint holds pools, and a pool is a type id, a count, and that many pairs of a key and a
 * value. Nothing in it states a length, so every value is stepped over by its type, and its bytes are noted in one
 * table for the whole chunk. A JVM writes each constant when it is first needed, so all checkpoints of a chunk add
 * up. */
#include "decoders/jfr/pools.h"

#include <inttypes.h>

/* Finding a text takes three steps: a wrapper such as a symbol, its reference, and the pooled string. One more is
 * allowed. There has to be a limit, because references can form a cycle. */
#define TEXT_MAX_STEPS 4

#define BUFFER_BYTES (128 * KIB)
/* The start of a checkpoint, the start of a pool, and a key each fit in this many bytes. */
#define PREFIX_BYTES (5 * VARINT_MAX_BYTES)
#define CONSTANT_MAX_BYTES (16 * MIB)

/* Steps through a checkpoint. One that is in memory is all in `in`, and has no `unread_bytes`. Otherwise `in` is the
 * rest of a buffer, which moves along the source. */
struct checkpoint_reader {
    struct jfr_pools *pools;
    struct cursor in;
    uint8_t *buffer;
    uint64_t unread_offset, unread_bytes; /* They describe what follows `in` in the chunk. */
};

static uint64_t bytes_left(const struct checkpoint_reader *reader)
{
    return cursor_left(&reader->in) + reader->unread_bytes;
}

/* Makes `in` hold at least `wanted` bytes, or else all that is left of the checkpoint. */
static bool fill(struct checkpoint_reader *reader, size_t wanted, struct error *err)
{
    struct jfr_pools *pools = reader->pools;

    if (!reader->unread_bytes || cursor_left(&reader->in) >= wanted || reader->in.failed)
        return true;
    uint64_t offset = reader->unread_offset - cursor_left(&reader->in), left = bytes_left(reader);
    size_t size = MIN(left, MAX(wanted, BUFFER_BYTES));
    uint8_t *buffer = arena_resize(pools->scratch, reader->buffer, size);
    if (!buffer)
        return arena_error(pools->scratch, err);
    *reader = (struct checkpoint_reader){pools, {buffer, buffer + size, false}, buffer, offset + size, left - size};
    return pools->source->read(pools->source, pools->chunk_offset + offset, buffer, size, err);
}

/* Works like cursor_count(), for the whole checkpoint. */
static uint64_t read_count(struct checkpoint_reader *reader)
{
    uint64_t count = cursor_varint(&reader->in);

    return count <= bytes_left(reader) ? count : cursor_fail(&reader->in);
}

/* Steps over a value, and sets `value` to its bytes, which last until the next fill. A value that reaches past the
 * buffer looks malformed, so it is tried again with more bytes. One that is malformed leaves the cursor failed. */
static bool read_value(struct checkpoint_reader *reader, const struct jfr_type *type, struct bytes *value,
                       struct error *err)
{
    for (;;) {
        struct cursor start = reader->in;
        jfr_skip_value(&reader->in, type);
        *value = (struct bytes){start.next, (size_t)(reader->in.next - start.next)};
        bool is_cut = reader->in.failed && !start.failed && reader->unread_bytes;
        if ((is_cut || !reader->in.failed) && value->size >= CONSTANT_MAX_BYTES)
            return error_set(err, ERROR_INPUT, "a constant of type %s is malformed, or larger than %zu MiB", type->name,
                             CONSTANT_MAX_BYTES / MIB);
        if (!is_cut)
            return true;
        reader->in = start;
        if (!fill(reader, MIN(2 * cursor_left(&start) + 1, CONSTANT_MAX_BYTES), err))
            return false;
    }
}

/* Notes where the value that has just been read can be found again. When a checkpoint is read from the source, its
 * stacks stay there: a stack is looked up once in a pass, and the names of its frames many times, so memory is better
 * spent on the names. */
static void place_value(struct checkpoint_reader *reader, struct pool_entry *entry, struct bytes value, bool is_stack)
{
    struct arena *arena = reader->pools->arena;

    entry->size = (uint32_t)value.size;
    entry->is_in_source = reader->buffer && (is_stack || arena->used_bytes + value.size > arena->limit_bytes / 2);
    if (entry->is_in_source)
        entry->offset = reader->unread_offset - cursor_left(&reader->in) - value.size;
    else
        entry->data = reader->buffer ? (const uint8_t *)arena_copy(arena, value) : value.data;
}

static bool add_pool(struct checkpoint_reader *reader, struct error *err)
{
    struct jfr_pools *pools = reader->pools;
    struct pool_key key = {.type_id = cursor_varint(&reader->in)};
    const struct jfr_type *type = jfr_type_by_id(pools->metadata, key.type_id);
    uint64_t count = read_count(reader);

    if (!type)
        return !count ||
               error_set(err, ERROR_INPUT, "a constant pool has type %" PRIu64 ", which the metadata does not define",
                         key.type_id);
    bool is_stack = reader->buffer && jfr_field_by_name(type, "frames");
    for (; count > 0 && !reader->in.failed; count--) {
        struct bytes value;
        size_t known = pools->entries.count;
        if (!fill(reader, PREFIX_BYTES, err))
            return false;
        key.key = cursor_varint(&reader->in);
        if (!read_value(reader, type, &value, err))
            return false;
        uint32_t id = table_intern(pools->arena, &pools->entries, &key);
        if (id == NO_ID)
            return arena_error(pools->arena, err);
        /* A key can be defined twice. The first definition stays, so that a name does not depend on when the chunk was
         * read. */
        if (id == known)
            place_value(reader, &pools->entries.items[id], value, is_stack);
    }
    return !reader->in.failed || error_set(err, ERROR_INPUT, "the constant pool of %s is malformed", type->name);
}

static bool add_checkpoint(struct checkpoint_reader *reader, struct error *err)
{
    if (!fill(reader, PREFIX_BYTES, err))
        return false;
    /* Skip the start time, the duration, the distance to the previous checkpoint, and one byte for the kind. */
    cursor_skip_varints(&reader->in, 3);
    cursor_u8(&reader->in);
    for (uint64_t pool_count = read_count(reader); pool_count > 0 && !reader->in.failed; pool_count--)
        if (!fill(reader, PREFIX_BYTES, err) || !add_pool(reader, err))
            return false;
    if (reader->in.failed)
        return error_set(err, ERROR_INPUT, "a checkpoint is malformed");
    return arena_check(reader->pools->arena, err);
}

bool jfr_pools_add(struct jfr_pools *pools, struct cursor in, struct error *err)
{
    return add_checkpoint(&(struct checkpoint_reader){pools, in}, err);
}

bool jfr_pools_add_from_source(struct jfr_pools *pools, uint64_t offset, uint64_t size, struct error *err)
{
    static const uint8_t nothing[1];
    struct checkpoint_reader reader = {pools, {nothing, nothing, false}, NULL, offset, size};
    bool ok = add_checkpoint(&reader, err);

    arena_free(pools->scratch, reader.buffer);
    return ok;
}

/* Returns NULL on failure. */
static const uint8_t *load_value(struct jfr_pools *pools, const struct pool_entry *entry)
{
    uint8_t *data = pools->failure.kind ? NULL : arena_array(pools->scratch, entry->size, 1);

    return data && pools->source->read(pools->source, pools->chunk_offset + entry->offset, data, entry->size,
                                       &pools->failure)
               ? data
               : NULL;
}

bool jfr_pools_check(const struct jfr_pools *pools, struct error *err)
{
    if (pools->failure.kind)
        *err = pools->failure;
    return !pools->failure.kind;
}

struct jfr_value jfr_pools_find(struct jfr_pools *pools, const struct jfr_type *type, uint64_t key)
{
    struct pool_key wanted = {type ? type->id : 0, key};
    uint32_t id = type ? table_find(&pools->entries, &wanted) : NO_ID;

    if (id == NO_ID) {
        pools->undefined_count += key != 0;
        return (struct jfr_value){0};
    }
    const struct pool_entry *entry = &pools->entries.items[id];
    const uint8_t *data = entry->is_in_source ? load_value(pools, entry) : entry->data;
    return data ? (struct jfr_value){type, {data, data + entry->size, false}} : (struct jfr_value){0};
}

struct cursor jfr_value_seek(struct jfr_value object, const struct jfr_field *field)
{
    for (const struct jfr_field *before = object.type->fields; before < field; before++)
        jfr_skip_field(&object.in, before);
    return object.in;
}

struct jfr_value jfr_value_of_field(struct jfr_pools *pools, const struct jfr_field *field, struct cursor in)
{
    return field->is_reference ? jfr_pools_find(pools, field->type, cursor_varint(&in))
                               : (struct jfr_value){field->type, in};
}

static struct jfr_value field_value(struct jfr_pools *pools, struct jfr_value object, const struct jfr_field *field)
{
    return field && !field->is_array ? jfr_value_of_field(pools, field, jfr_value_seek(object, field))
                                     : (struct jfr_value){0};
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

/* Numbers of a fixed size are big-endian. */
double jfr_value_real(struct jfr_value value)
{
    enum jfr_layout layout = value.type ? value.type->layout : JFR_FIELDS;
    size_t size = layout == JFR_FLOAT ? sizeof(float) : layout == JFR_DOUBLE ? sizeof(double) : 0;
    union {
        uint32_t bits;
        float number;
    } narrow;
    union {
        uint64_t bits;
        double number;
    } wide = {0};

    for (size_t i = 0; i < size; i++)
        wide.bits = wide.bits << 8 | cursor_u8(&value.in);
    narrow.bits = (uint32_t)wide.bits;
    return layout == JFR_FLOAT ? narrow.number : wide.number;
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

/* decoders/pprof/encoder.c: the reverse of decoder.c. A nested message starts with its length, which is not known until
 * the message has been written. So one byte is reserved for the length, and the body is moved up if it needs more.
 * Numbers that are 0 are left out of nested messages, as proto3 allows. The bare numbers are field numbers. */
#include "decoders/pprof/encoder.h"

#include "core/leb128.h"

static void put_varint(struct pprof_encoder *encoder, uint64_t value)
{
    leb128_append(encoder->arena, &encoder->out, value);
}

static void put_number(struct pprof_encoder *encoder, size_t field_number, uint64_t value)
{
    put_varint(encoder, field_number << 3 | WIRE_VARINT);
    put_varint(encoder, value);
}

static void put_number_unless_zero(struct pprof_encoder *encoder, size_t field_number, uint64_t value)
{
    if (value)
        put_number(encoder, field_number, value);
}

/* Starts a field that has a length. Returns where its body starts, for end_bytes(). */
static size_t begin_bytes(struct pprof_encoder *encoder, size_t field_number)
{
    put_varint(encoder, field_number << 3 | WIRE_BYTES);
    put_varint(encoder, 0);
    return encoder->out.count;
}

static void end_bytes(struct pprof_encoder *encoder, size_t start)
{
    uint8_t length[LEB128_MAX_BYTES];
    size_t body_size = encoder->out.count - start, length_size = leb128_write(length, body_size);

    if (encoder->arena->failure || !array_reserve(encoder->arena, &encoder->out, length_size))
        return;
    uint8_t *body = encoder->out.items + start;
    if (length_size > 1)
        memmove(body + length_size - 1, body, body_size);
    memcpy(body - 1, length, length_size);
    encoder->out.count += length_size - 1;
}

static void put_bytes(struct pprof_encoder *encoder, size_t field_number, struct bytes bytes)
{
    put_varint(encoder, field_number << 3 | WIRE_BYTES);
    put_varint(encoder, bytes.size);
    byte_array_append(encoder->arena, &encoder->out, bytes.data, bytes.size);
}

static void put_packed(struct pprof_encoder *encoder, size_t field_number, const uint64_t *values, size_t count)
{
    if (!count)
        return;
    size_t start = begin_bytes(encoder, field_number);
    for (size_t i = 0; i < count; i++)
        put_varint(encoder, values[i]);
    end_bytes(encoder, start);
}

static void put_flat_message(struct pprof_encoder *encoder, size_t field_number, const uint64_t *numbers, size_t count)
{
    size_t start = begin_bytes(encoder, field_number);

    for (size_t i = 0; i < count; i++)
        put_number_unless_zero(encoder, i + 1, numbers[i]);
    end_bytes(encoder, start);
}

#define PUT_FLAT_MESSAGE(encoder, field_number, message) \
    put_flat_message(encoder, field_number, (message).numbers, COUNT_OF((message).numbers))

static void put_sample(struct pprof_encoder *encoder, const struct pprof_sample *sample)
{
    size_t start = begin_bytes(encoder, PPROF_SAMPLE);

    put_packed(encoder, 1, sample->location_ids, sample->location_count);
    put_packed(encoder, 2, (const uint64_t *)sample->values, sample->value_count);
    for (size_t i = 0; i < sample->label_count; i++)
        PUT_FLAT_MESSAGE(encoder, 3, sample->labels[i]);
    end_bytes(encoder, start);
}

static void put_location(struct pprof_encoder *encoder, const struct pprof_location *location)
{
    size_t start = begin_bytes(encoder, PPROF_LOCATION);

    put_number_unless_zero(encoder, 1, location->id);
    put_number_unless_zero(encoder, 2, location->mapping_id);
    put_number_unless_zero(encoder, 3, location->address);
    for (size_t i = 0; i < location->line_count; i++)
        PUT_FLAT_MESSAGE(encoder, 4, location->lines[i]);
    put_number_unless_zero(encoder, 5, location->is_folded);
    end_bytes(encoder, start);
}

void pprof_encode(struct pprof_encoder *encoder, const struct pprof_field *field)
{
    switch (field->tag) {
    case PPROF_SAMPLE_TYPE:
    case PPROF_PERIOD_TYPE:
        PUT_FLAT_MESSAGE(encoder, field->tag, field->value_type);
        break;
    case PPROF_SAMPLE:
        put_sample(encoder, &field->sample);
        break;
    case PPROF_MAPPING:
        PUT_FLAT_MESSAGE(encoder, field->tag, field->mapping);
        break;
    case PPROF_LOCATION:
        put_location(encoder, &field->location);
        break;
    case PPROF_FAST_LOCATION:
        put_bytes(encoder, PPROF_LOCATION, field->fast_location.raw);
        break;
    case PPROF_FUNCTION:
        PUT_FLAT_MESSAGE(encoder, field->tag, field->function);
        break;
    case PPROF_STRING:
        put_bytes(encoder, field->tag, field->string);
        break;
    default:
        put_number(encoder, field->tag, (uint64_t)field->number);
    }
}

void pprof_encode_number(struct pprof_encoder *encoder, enum pprof_tag tag, int64_t number)
{
    pprof_encode(encoder, &(struct pprof_field){tag, .number = number});
}

void pprof_encode_type(struct pprof_encoder *encoder, enum pprof_tag tag, struct string_table *strings,
                       const char *name, const char *unit)
{
    struct pprof_field field = {.tag = tag};

    field.value_type.type = string_table_add(strings, name);
    field.value_type.unit = string_table_add(strings, unit);
    pprof_encode(encoder, &field);
}

void pprof_encode_strings(struct pprof_encoder *encoder, const struct string_table *strings)
{
    for (size_t i = 0; i < strings->strings.count; i++)
        pprof_encode(encoder, &(struct pprof_field){PPROF_STRING, .string = strings->strings.items[i]});
}

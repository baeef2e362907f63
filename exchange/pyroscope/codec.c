#include "exchange/pyroscope/codec.h"

#include "exchange/pyroscope/json_codec.h"

void *message_new(const ProtobufCMessageDescriptor *type, struct arena *arena)
{
    ProtobufCMessage *message = arena_array(arena, 1, type->sizeof_message);

    if (message)
        type->message_init(message);
    return message;
}

Pyro__Label *label_new(const char *name, const char *value, struct arena *arena)
{
    Pyro__Label *label = message_new(&pyro__label__descriptor, arena);

    if (label) {
        label->name = (char *)name;
        label->value = (char *)value;
    }
    return label;
}

static void *allocate(void *arena, size_t size)
{
    return arena_array(arena, size, 1);
}

static void keep(void *arena, void *block)
{
}

void *message_decode(const ProtobufCMessageDescriptor *type, struct bytes input, enum encoding encoding,
                     struct arena *arena, struct error *err)
{
    if (encoding == ENCODING_JSON)
        return message_from_json(type, input, arena, err);
    void *message =
        protobuf_c_message_unpack(type, &(ProtobufCAllocator){allocate, keep, arena}, input.size, input.data);

    if (!message && arena_check(arena, err))
        error_set(err, ERROR_INPUT, "the body is not the protocol buffer that this call takes");
    return message;
}

bool message_encode(const ProtobufCMessage *message, enum encoding encoding, struct arena *arena, struct bytes *out,
                    struct error *err)
{
    if (!arena_check(arena, err)) /* The message may then have holes. */
        return false;
    if (encoding == ENCODING_JSON)
        return message_to_json(message, arena, out, err);
    uint8_t *data = arena_array(arena, protobuf_c_message_get_packed_size(message), 1);

    if (!data)
        return arena_error(arena, err);
    *out = (struct bytes){data, protobuf_c_message_pack(message, data)};
    return true;
}

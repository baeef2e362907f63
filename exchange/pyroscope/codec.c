/* exchange/pyroscope/codec.c: protobuf-c reads and writes the binary encoding, with an arena as its allocator. It has
 * no JSON, so json_codec.c does that from the same descriptors. */
#include "exchange/pyroscope/codec.h"

#include "exchange/pyroscope/json_codec.h"
#include "server/replies.h"

/* A Content-Type may have parameters, such as a charset, after the type. */
static bool has_type(const char *content_type, const char *type)
{
    return content_type && bytes_start_with(bytes_of(content_type), type);
}

bool encoding_check_content_type(const char *content_type, struct error *err)
{
    return has_type(content_type, PROTO_TYPE) || has_type(content_type, JSON_TYPE) ||
           error_set(err, ERROR_INPUT,
                     "the Content-Type must be " PROTO_TYPE " or " JSON_TYPE "; gRPC is not supported");
}

enum encoding encoding_of(const char *content_type)
{
    return has_type(content_type, JSON_TYPE) ? ENCODING_JSON : ENCODING_PROTO;
}

const char *encoding_content_type(enum encoding encoding)
{
    return encoding == ENCODING_JSON ? JSON_TYPE : PROTO_TYPE;
}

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

/* An arena frees all of its blocks at once, and never one by itself. */
static void free_nothing(void *arena, void *block)
{
}

void *message_decode(const ProtobufCMessageDescriptor *type, struct bytes input, enum encoding encoding,
                     struct arena *arena, struct error *err)
{
    if (encoding == ENCODING_JSON)
        return message_from_json(type, input, arena, err);
    void *message =
        protobuf_c_message_unpack(type, &(ProtobufCAllocator){allocate, free_nothing, arena}, input.size, input.data);

    if (!message && arena_check(arena, err))
        error_set(err, ERROR_INPUT, "the body is not the protocol buffer that this call takes");
    return message;
}

bool message_encode(const ProtobufCMessage *message, enum encoding encoding, struct arena *arena, struct bytes *out,
                    struct error *err)
{
    if (!arena_check(arena, err)) /* After a failed allocation, the message may hold NULL pointers. */
        return false;
    if (encoding == ENCODING_JSON)
        return message_to_json(message, arena, out, err);
    uint8_t *data = arena_array(arena, protobuf_c_message_get_packed_size(message), 1);

    if (!data)
        return arena_error(arena, err);
    *out = (struct bytes){data, protobuf_c_message_pack(message, data)};
    return true;
}

/* decoders/protobuf/codec.c: protobuf-c reads and writes the binary encoding, with an arena as its allocator. It has no
 * JSON, so json.c does that from the same descriptors. */
#include "decoders/protobuf/codec.h"

#include "core/scanner.h"
#include "decoders/protobuf/json.h"

void *message_new(const ProtobufCMessageDescriptor *type, struct arena *arena)
{
    ProtobufCMessage *message = arena_array(arena, 1, type->sizeof_message);

    if (message)
        type->message_init(message);
    return message;
}

static void *allocate(void *arena, size_t size)
{
    return arena_array(arena, size, 1);
}

/* An arena frees all of its blocks at once, and never one by itself. */
static void free_nothing(void *arena, void *block)
{
}

static void *message_from_json(const ProtobufCMessageDescriptor *type, struct bytes input, struct arena *arena,
                               struct error *err)
{
    struct json_reader json = json_reader_of(input, arena);
    void *message = message_read_json(type, &json, arena, err);

    if (message && (scan_end(&json.rest) || error_set(err, ERROR_INPUT, "more text follows the message")))
        return message;
    if (err->kind == ERROR_INPUT)
        error_prepend(err, "the body is not the JSON that this call takes");
    return NULL;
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

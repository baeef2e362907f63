/* exchange/pyroscope/json_codec.c: converts messages by following protobuf-c's descriptors, so it needs no code for any
 * one message.
 *
 * A field is a string, bytes, an int64, a double or a message, or a list of one of those. As proto3 requires, an int64
 * is written as a string and a field's name in camel case. Numbers and names are read in either form. */
#include "exchange/pyroscope/json_codec.h"

#include <ctype.h>
#include <float.h>
#include <inttypes.h>
#include <nettle/base64.h>

#include "core/json.h"
#include "core/text.h"

/* Jansson's memory is outside the budget, and a value takes many times the size of its text. */
#define MAX_VALUES 100000

struct json_name {
    char text[32];
};

static struct json_name camel_case(const char *name)
{
    struct json_name camel = {0};

    for (size_t length = 0; *name && length + 1 < sizeof camel.text; name++) {
        bool starts_word = *name == '_';
        if (starts_word)
            name++;
        camel.text[length++] = (char)(starts_word ? toupper((unsigned char)*name) : *name);
    }
    return camel;
}

static size_t size_of_item(const ProtobufCFieldDescriptor *field)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_BYTES:
        return sizeof(ProtobufCBinaryData);
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_DOUBLE:
        return sizeof(int64_t);
    default:
        return sizeof(void *);
    }
}

/* Proto3 allows the standard and the URL-safe alphabet, with or without padding. So the digits are mapped to the
 * standard alphabet, and Nettle is not shown the padding. Nettle would skip white space, which is refused here. */
static bool read_base64(const char *text, struct arena *arena, ProtobufCBinaryData *out)
{
    size_t length = strcspn(text, "=");
    struct base64_decode_ctx decoder;

    *out = (ProtobufCBinaryData){0, arena_array(arena, BASE64_DECODE_LENGTH(length), 1)};
    if (!out->data)
        return false;
    base64_decode_init(&decoder);
    for (size_t i = 0; i < length; i++) {
        char digit = (char)(text[i] == '-' ? '+' : text[i] == '_' ? '/' : text[i]);
        int decoded_count = base64_decode_single(&decoder, out->data + out->len, digit);
        if (decoded_count < 0 || isspace((unsigned char)digit))
            return false;
        out->len += (size_t)decoded_count;
    }
    return true;
}

static void *read_message(const ProtobufCMessageDescriptor *type, const json_t *json, struct arena *arena);

static bool read_item(const ProtobufCFieldDescriptor *field, const json_t *json, void *item, struct arena *arena)
{
    const char *text = json_string_value(json);
    struct error ignored;

    switch (field->type) {
    case PROTOBUF_C_TYPE_STRING:
        *(char **)item = text ? arena_copy(arena, bytes_of(text)) : NULL;
        return *(char **)item != NULL;
    case PROTOBUF_C_TYPE_BYTES:
        return text && read_base64(text, arena, item);
    case PROTOBUF_C_TYPE_INT64:
        *(int64_t *)item = json_integer_value(json);
        return text ? text_parse_integer(text, -INT64_MAX, INT64_MAX, item, &ignored) : json_is_integer(json);
    case PROTOBUF_C_TYPE_DOUBLE:
        *(double *)item = json_number_value(json);
        return json_is_number(json);
    default:
        *(void **)item = read_message(field->descriptor, json, arena);
        return *(void **)item != NULL;
    }
}

static bool read_field(const ProtobufCFieldDescriptor *field, const json_t *json, char *message, struct arena *arena)
{
    if (field->label != PROTOBUF_C_LABEL_REPEATED)
        return read_item(field, json, message + field->offset, arena);
    size_t count = json_array_size(json);
    char *items = arena_array(arena, count, size_of_item(field));
    bool ok = items && json_is_array(json);

    *(size_t *)(message + field->quantifier_offset) = count;
    *(char **)(message + field->offset) = items;
    for (size_t i = 0; ok && i < count; i++)
        ok = read_item(field, json_array_get(json, i), items + i * size_of_item(field), arena);
    return ok;
}

/* No message type contains itself, so the input cannot make this recursion deep. */
static void *read_message(const ProtobufCMessageDescriptor *type, const json_t *json, struct arena *arena)
{
    char *message = json_is_object(json) ? message_new(type, arena) : NULL;

    for (const ProtobufCFieldDescriptor *field = type->fields; message && field < type->fields + type->n_fields;
         field++) {
        const json_t *value = json_object_get(json, field->name);
        value = value ? value : json_object_get(json, camel_case(field->name).text);
        if (value && !json_is_null(value) && !read_field(field, value, message, arena))
            return NULL;
    }
    return message;
}

void *message_from_json(const ProtobufCMessageDescriptor *type, struct bytes input, struct arena *arena,
                        struct error *err)
{
    json_error_t problem;
    size_t value_count = 0;

    /* Every value but the outermost follows one of these characters, so this is a bound that needs no parsing. */
    for (size_t i = 0; i < input.size; i++)
        value_count += input.data[i] == ',' || input.data[i] == '[' || input.data[i] == '{';
    if (value_count > MAX_VALUES) {
        error_set(err, ERROR_LIMIT, "the JSON has more values than the limit of %d", MAX_VALUES);
        return NULL;
    }
    json_t *json = json_loadb((const char *)input.data, input.size, 0, &problem);
    void *message = json ? read_message(type, json, arena) : NULL;
    if (!message && arena_check(arena, err))
        error_set(err, ERROR_INPUT, "the body is not the JSON that this call takes: %s",
                  json ? "a field has the wrong type" : problem.text);
    json_decref(json);
    return message;
}

static void write_message(struct json_writer *json, const char *key, const ProtobufCMessage *message);

/* No reply has a field of bytes. */
static void write_item(struct json_writer *json, const char *key, const ProtobufCFieldDescriptor *field,
                       const void *item)
{
    char digits[sizeof "-9223372036854775808"];

    switch (field->type) {
    case PROTOBUF_C_TYPE_STRING:
        json_write_string(json, key, *(char *const *)item);
        break;
    case PROTOBUF_C_TYPE_INT64:
        snprintf(digits, sizeof digits, "%" PRId64, *(const int64_t *)item);
        json_write_string(json, key, digits);
        break;
    case PROTOBUF_C_TYPE_DOUBLE:
        json_write_real(json, key, *(const double *)item, DBL_DECIMAL_DIG);
        break;
    default:
        write_message(json, key, *(void *const *)item);
    }
}

static void write_field(struct json_writer *json, const ProtobufCFieldDescriptor *field, const char *message)
{
    struct json_name key = camel_case(field->name);

    if (field->label != PROTOBUF_C_LABEL_REPEATED) {
        write_item(json, key.text, field, message + field->offset);
        return;
    }
    size_t count = *(const size_t *)(message + field->quantifier_offset);
    const char *items = *(char *const *)(message + field->offset);
    json_open_array(json, key.text);
    for (size_t i = 0; i < count; i++)
        write_item(json, NULL, field, items + i * size_of_item(field));
    json_close_array(json);
}

static void write_message(struct json_writer *json, const char *key, const ProtobufCMessage *message)
{
    if (!message) {
        json_write_null(json, key);
        return;
    }
    json_open_object(json, key);
    for (size_t i = 0; i < message->descriptor->n_fields; i++)
        write_field(json, &message->descriptor->fields[i], (const char *)message);
    json_close_object(json);
}

/* A stream that writes here keeps the reply within the arena's limit, where a failure shows. */
struct text_in_arena {
    struct arena *arena;
    byte_array text;
};

static ssize_t append(void *context, const char *data, size_t size)
{
    struct text_in_arena *out = context;

    byte_array_append(out->arena, &out->text, data, size);
    return (ssize_t)size;
}

bool message_to_json(const ProtobufCMessage *message, struct arena *arena, struct bytes *out, struct error *err)
{
    struct text_in_arena written = {arena};
    FILE *stream = fopencookie(&written, "w", (cookie_io_functions_t){.write = append});

    if (!stream)
        return error_errno(err, "open the reply");
    struct json_writer json = {stream};
    write_message(&json, NULL, message);
    fclose(stream);
    *out = byte_array_view(&written.text);
    return json_check(&json, err) && arena_check(arena, err);
}

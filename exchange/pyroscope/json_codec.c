#include "exchange/pyroscope/json_codec.h"

#include <ctype.h>
#include <inttypes.h>
#include <jansson.h>

#include "core/text.h"
#include "report/output.h"

/* Jansson's memory is outside the budget, and a value takes many times the room of its text. */
#define MAX_VALUES 100000

struct json_name {
    char text[32];
};

static struct json_name camel_case(const char *name)
{
    struct json_name camel = {0};

    for (size_t length = 0; *name && length + 1 < sizeof camel.text; name++)
        camel.text[length++] = (char)(*name == '_' ? toupper((unsigned char)*++name) : *name);
    return camel;
}

static size_t size_of_item(const ProtobufCFieldDescriptor *field)
{
    return field->type == PROTOBUF_C_TYPE_BYTES                                            ? sizeof(ProtobufCBinaryData)
           : field->type == PROTOBUF_C_TYPE_INT64 || field->type == PROTOBUF_C_TYPE_DOUBLE ? sizeof(int64_t)
                                                                                           : sizeof(void *);
}

/* Either alphabet, with or without padding. */
static bool read_base64(const char *text, struct arena *arena, ProtobufCBinaryData *out)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    uint32_t bits = 0;

    *out = (ProtobufCBinaryData){0, arena_array(arena, strlen(text), 1)};
    for (int count = 0; out->data && *text && *text != '='; text++) {
        const char *digit = strchr(digits, *text == '-' ? '+' : *text == '_' ? '/' : *text);
        if (!digit)
            return false;
        bits = bits << 6 | (uint32_t)(digit - digits);
        count += 6;
        if (count >= 8)
            out->data[out->len++] = (uint8_t)(bits >> (count -= 8));
    }
    return out->data;
}

static void *read_message(const ProtobufCMessageDescriptor *type, const json_t *json, struct arena *arena);

static bool read_item(const ProtobufCFieldDescriptor *field, const json_t *json, void *item, struct arena *arena)
{
    const char *text = json_string_value(json);
    struct error ignored;

    switch (field->type) {
    case PROTOBUF_C_TYPE_STRING:
        return text && (*(char **)item = arena_copy(arena, bytes_of(text)));
    case PROTOBUF_C_TYPE_BYTES:
        return text && read_base64(text, arena, item);
    case PROTOBUF_C_TYPE_INT64:
        *(int64_t *)item = json_integer_value(json);
        return text ? text_parse_integer(text, -INT64_MAX, INT64_MAX, item, &ignored) : json_is_integer(json);
    case PROTOBUF_C_TYPE_DOUBLE:
        *(double *)item = json_number_value(json);
        return json_is_number(json);
    default:
        return (*(void **)item = read_message(field->descriptor, json, arena));
    }
}

static bool read_field(const ProtobufCFieldDescriptor *field, const json_t *json, char *message, struct arena *arena)
{
    if (field->label != PROTOBUF_C_LABEL_REPEATED)
        return read_item(field, json, message + field->offset, arena);
    size_t count = *(size_t *)(message + field->quantifier_offset) = json_array_size(json);
    char *items = *(char **)(message + field->offset) = arena_array(arena, count, size_of_item(field));
    bool ok = items && json_is_array(json);

    for (size_t i = 0; ok && i < count; i++)
        ok = read_item(field, json_array_get(json, i), items + i * size_of_item(field), arena);
    return ok;
}

/* No message holds one of its own type, so this nests only as deep as they do. */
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

static void write_message(const ProtobufCMessage *message, FILE *out);

/* No reply has a field of bytes. */
static void write_item(const ProtobufCFieldDescriptor *field, const void *item, FILE *out)
{
    if (field->type == PROTOBUF_C_TYPE_STRING)
        json_write_string(out, *(char *const *)item);
    else if (field->type == PROTOBUF_C_TYPE_INT64)
        fprintf(out, "\"%" PRId64 "\"", *(const int64_t *)item);
    else if (field->type == PROTOBUF_C_TYPE_DOUBLE)
        fprintf(out, "%.17g", *(const double *)item);
    else
        write_message(*(void *const *)item, out);
}

static void write_message(const ProtobufCMessage *message, FILE *out)
{
    if (!message) {
        fputs("null", out);
        return;
    }
    fputc('{', out);
    for (size_t i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        const char *place = (const char *)message + field->offset;
        fprintf(out, "%s\"%s\":", comma(i), camel_case(field->name).text);
        if (field->label != PROTOBUF_C_LABEL_REPEATED) {
            write_item(field, place, out);
            continue;
        }
        fputc('[', out);
        for (size_t j = 0; j < *(const size_t *)((const char *)message + field->quantifier_offset); j++) {
            fputs(comma(j), out);
            write_item(field, *(char *const *)place + j * size_of_item(field), out);
        }
        fputc(']', out);
    }
    fputc('}', out);
}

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
    write_message(message, stream);
    fclose(stream);
    *out = byte_array_view(&written.text);
    return arena_check(arena, err);
}

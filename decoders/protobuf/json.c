/* decoders/protobuf/json.c: converts messages by following protobuf-c's descriptors, so it needs no code for any one
 * message.
 *
 * As proto3 requires, a 64-bit number is written as a string, an enum by its name, bytes in base64, and a field's name
 * in camel case. Numbers, enums and names are read in either form. OTLP departs from proto3 in one point: it writes the
 * bytes of its ids in hexadecimal. */
#include "decoders/protobuf/json.h"

#include <assert.h>
#include <ctype.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <nettle/base16.h>
#include <nettle/base64.h>
#include <stdlib.h>

#include "core/json.h"
#include "core/scanner.h"
#include "core/text.h"

struct json_name {
    char text[48];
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
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_MESSAGE:
        return sizeof(void *);
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_FIXED64:
    case PROTOBUF_C_TYPE_DOUBLE:
        return sizeof(int64_t);
    case PROTOBUF_C_TYPE_INT32:
    case PROTOBUF_C_TYPE_UINT32:
    case PROTOBUF_C_TYPE_ENUM:
    case PROTOBUF_C_TYPE_BOOL:
        return sizeof(int32_t);
    default:
        assert(!"no message has a field of this type");
        return 0;
    }
}

static bool is_signed(const ProtobufCFieldDescriptor *field)
{
    return field->type == PROTOBUF_C_TYPE_INT32 || field->type == PROTOBUF_C_TYPE_INT64 ||
           field->type == PROTOBUF_C_TYPE_ENUM;
}

/* An id has 8 or 16 bytes, which base64 would pad with "=", so neither form can be taken for the other. */
static bool is_hexadecimal(const ProtobufCFieldDescriptor *field, const char *text)
{
    return text_ends_with(field->name, "_id") && scan_is_made_of(bytes_of(text), HEX_DIGITS);
}

/* Reading */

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

static bool read_base16(const char *text, struct arena *arena, ProtobufCBinaryData *out)
{
    struct base16_decode_ctx decoder;

    *out = (ProtobufCBinaryData){0, arena_array(arena, BASE16_DECODE_LENGTH(strlen(text)), 1)};
    base16_decode_init(&decoder);
    return out->data && base16_decode_update(&decoder, &out->len, out->data, strlen(text), text) &&
           base16_decode_final(&decoder);
}

/* The work on one message. */
struct reading {
    struct json_reader *json;
    struct arena *arena;
    ProtobufCMessage *message;
    ARRAY(ProtobufCMessageUnknownField) unknown;
    const ProtobufCFieldDescriptor *field; /* This field is being read. */
    byte_array items;                      /* If it is a list, it has these so far. */
};

/* Jansson has no numbers above 63 bits, and would be slow for the long lists of a profile. So this reads the usual form
 * of a whole number, with or without quotes. It takes nothing from `text` if that has another form. */
static bool take_integer(struct bytes *text, int128_t *number)
{
    struct bytes rest = *text;
    bool is_quoted = scan_literal(&rest, "\""), is_negative = scan_literal(&rest, "-");
    size_t length = 0;

    for (*number = 0; length < rest.size && isdigit(rest.data[length]) && *number <= UINT64_MAX; length++)
        *number = *number * 10 + (rest.data[length] - '0');
    bytes_take(&rest, length);
    if (!length || (is_quoted ? !scan_literal(&rest, "\"") : rest.size && strchr(".eE", *rest.data)))
        return false;
    *number = is_negative ? -*number : *number;
    *text = rest;
    return true;
}

static bool set_integer(const ProtobufCFieldDescriptor *field, int128_t number, void *item)
{
    size_t bits = 8 * size_of_item(field);
    int128_t least = is_signed(field) ? -((int128_t)1 << (bits - 1)) : 0;

    if (bits == 32)
        *(uint32_t *)item = (uint32_t)number;
    else
        *(uint64_t *)item = (uint64_t)number;
    return number >= least && number < least + ((int128_t)1 << bits);
}

static bool set_double(const json_t *value, double *item)
{
    const char *text = json_string_value(value); /* "NaN" and "Infinity" have no other form. */
    char *end;

    *item = text ? strtod(text, &end) : json_number_value(value);
    return text ? *text && !*end : json_is_number(value);
}

static bool set_item(const ProtobufCFieldDescriptor *field, const json_t *value, void *item, struct arena *arena)
{
    const char *text = json_string_value(value);
    double number = json_number_value(value);

    switch (field->type) {
    case PROTOBUF_C_TYPE_STRING:
        *(char **)item = text ? arena_copy(arena, bytes_of(text)) : NULL;
        return *(char **)item != NULL;
    case PROTOBUF_C_TYPE_BYTES:
        return text && (is_hexadecimal(field, text) ? read_base16 : read_base64)(text, arena, item);
    case PROTOBUF_C_TYPE_DOUBLE:
        return set_double(value, item);
    case PROTOBUF_C_TYPE_BOOL:
        *(protobuf_c_boolean *)item = json_is_true(value);
        return json_is_boolean(value);
    case PROTOBUF_C_TYPE_ENUM: {
        const ProtobufCEnumValue *named =
            text ? protobuf_c_enum_descriptor_get_value_by_name(field->descriptor, text) : NULL;
        return named && set_integer(field, named->value, item);
    }
    default: /* A whole number may have an exponent, as in 1e3. */
        return json_is_number(value) && number == trunc(number) && fabs(number) < 0x1p65 &&
               set_integer(field, (int128_t)number, item);
    }
}

static bool takes_integer(const ProtobufCFieldDescriptor *field)
{
    return is_signed(field) || field->type == PROTOBUF_C_TYPE_UINT32 || field->type == PROTOBUF_C_TYPE_UINT64 ||
           field->type == PROTOBUF_C_TYPE_FIXED64;
}

static bool refuse_field(const ProtobufCFieldDescriptor *field, struct error *err)
{
    return error_set(err, ERROR_INPUT, "the field %s has the wrong type, or is out of range",
                     camel_case(field->name).text);
}

/* Refuses the field if its value does not start with `bracket`. The end of the text is left to the reader's own error.
 */
static bool check_start(const struct reading *reading, const char *bracket, struct error *err)
{
    struct bytes rest = reading->json->rest;

    return scan_end(&rest) || scan_literal(&rest, bracket) || refuse_field(reading->field, err);
}

static bool read_item(struct reading *reading, void *item, struct error *err)
{
    const ProtobufCFieldDescriptor *field = reading->field;
    int128_t number;
    bool ok;

    if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
        if (!check_start(reading, "{", err))
            return false;
        *(void **)item = message_read_json(field->descriptor, reading->json, reading->arena, err);
        return *(void **)item != NULL;
    }
    if (takes_integer(field) && take_integer(&reading->json->rest, &number)) {
        ok = set_integer(field, number, item);
    } else {
        json_t *value = json_read_value(reading->json, err);
        if (!value)
            return false;
        ok = set_item(field, value, item, reading->arena);
        json_decref(value);
    }
    return arena_check(reading->arena, err) && (ok || refuse_field(field, err));
}

static bool read_list_item(void *context, struct bytes key, struct error *err)
{
    struct reading *reading = context;
    size_t size = size_of_item(reading->field);

    if (!array_reserve(reading->arena, &reading->items, size))
        return arena_error(reading->arena, err);
    reading->items.count += size;
    return read_item(reading, reading->items.items + reading->items.count - size, err);
}

static const ProtobufCFieldDescriptor *find_field(const ProtobufCMessageDescriptor *type, struct bytes key)
{
    for (size_t i = 0; key.size && i < type->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &type->fields[i];
        if (*key.data == (uint8_t)*field->name &&
            (bytes_equal(key, bytes_of(field->name)) || bytes_equal(key, bytes_of(camel_case(field->name).text))))
            return field;
    }
    return NULL;
}

static bool read_member(void *context, struct bytes key, struct error *err)
{
    struct reading *reading = context;
    const ProtobufCFieldDescriptor *field = reading->field = find_field(reading->message->descriptor, key);
    char *message = (char *)reading->message;

    if (scan_literal(&reading->json->rest, "null"))
        return true;
    if (!field) {
        array_add(reading->arena, &reading->unknown,
                  (ProtobufCMessageUnknownField){.len = key.size, .data = (uint8_t *)arena_copy(reading->arena, key)});
        return arena_check(reading->arena, err) && json_skip_value(reading->json, err);
    }
    if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
        *(uint32_t *)(message + field->quantifier_offset) = field->id;
    if (field->label != PROTOBUF_C_LABEL_REPEATED)
        return read_item(reading, message + field->offset, err);
    reading->items = (byte_array){0};
    if (!check_start(reading, "[", err) || !json_read_array(reading->json, read_list_item, reading, err))
        return false;
    *(size_t *)(message + field->quantifier_offset) = reading->items.count / size_of_item(field);
    *(void **)(message + field->offset) = reading->items.items;
    return true;
}

void *message_read_json(const ProtobufCMessageDescriptor *type, struct json_reader *json, struct arena *arena,
                        struct error *err)
{
    struct reading reading = {json, arena, message_new(type, arena)};

    if (!arena_check(arena, err) || !json_read_object(json, read_member, &reading, err))
        return NULL;
    reading.message->unknown_fields = reading.unknown.items;
    reading.message->n_unknown_fields = (unsigned)reading.unknown.count;
    return reading.message;
}

/* Writing */

struct writing {
    struct json_writer json;
    struct arena *arena;
    byte_array text;
};

static void write_message(struct writing *writing, const char *key, const ProtobufCMessage *message);

/* No reply has a trace id or a span id as bytes. */
static void write_bytes(struct writing *writing, const char *key, const ProtobufCBinaryData *bytes)
{
    char *text = arena_array(writing->arena, BASE64_ENCODE_RAW_LENGTH(bytes->len) + 1, 1);

    if (text && bytes->len)
        base64_encode_raw(text, bytes->len, bytes->data);
    json_write_string(&writing->json, key, text);
}

static void write_item(struct writing *writing, const char *key, const ProtobufCFieldDescriptor *field,
                       const void *item)
{
    struct json_writer *json = &writing->json;
    char digits[sizeof "-9223372036854775808"];

    switch (field->type) {
    case PROTOBUF_C_TYPE_STRING:
        json_write_string(json, key, *(char *const *)item);
        break;
    case PROTOBUF_C_TYPE_BYTES:
        write_bytes(writing, key, item);
        break;
    case PROTOBUF_C_TYPE_MESSAGE:
        write_message(writing, key, *(void *const *)item);
        break;
    case PROTOBUF_C_TYPE_DOUBLE:
        json_write_real(json, key, *(const double *)item, DBL_DECIMAL_DIG);
        break;
    case PROTOBUF_C_TYPE_BOOL:
        json_write_bool(json, key, *(const protobuf_c_boolean *)item);
        break;
    case PROTOBUF_C_TYPE_ENUM:
        json_write_string(json, key, protobuf_c_enum_descriptor_get_value(field->descriptor, *(const int *)item)->name);
        break;
    case PROTOBUF_C_TYPE_INT32:
        json_write_integer(json, key, *(const int32_t *)item);
        break;
    case PROTOBUF_C_TYPE_UINT32:
        json_write_integer(json, key, *(const uint32_t *)item);
        break;
    case PROTOBUF_C_TYPE_INT64:
        snprintf(digits, sizeof digits, "%" PRId64, *(const int64_t *)item);
        json_write_string(json, key, digits);
        break;
    default:
        snprintf(digits, sizeof digits, "%" PRIu64, *(const uint64_t *)item);
        json_write_string(json, key, digits);
    }
}

static void write_field(struct writing *writing, const ProtobufCFieldDescriptor *field, const char *message)
{
    struct json_name key = camel_case(field->name);

    if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF &&
        *(const uint32_t *)(message + field->quantifier_offset) != field->id)
        return;
    if (field->label != PROTOBUF_C_LABEL_REPEATED) {
        write_item(writing, key.text, field, message + field->offset);
        return;
    }
    size_t count = *(const size_t *)(message + field->quantifier_offset);
    const char *items = *(char *const *)(message + field->offset);
    json_open_array(&writing->json, key.text);
    for (size_t i = 0; i < count; i++)
        write_item(writing, NULL, field, items + i * size_of_item(field));
    json_close_array(&writing->json);
}

static void write_message(struct writing *writing, const char *key, const ProtobufCMessage *message)
{
    if (!message) {
        json_write_null(&writing->json, key);
        return;
    }
    json_open_object(&writing->json, key);
    for (size_t i = 0; i < message->descriptor->n_fields; i++)
        write_field(writing, &message->descriptor->fields[i], (const char *)message);
    json_close_object(&writing->json);
}

/* A stream that writes here keeps the text within the arena's limit, where a failure shows. */
static ssize_t append(void *context, const char *data, size_t size)
{
    struct writing *writing = context;

    byte_array_append(writing->arena, &writing->text, data, size);
    return (ssize_t)size;
}

bool message_to_json(const ProtobufCMessage *message, struct arena *arena, struct bytes *out, struct error *err)
{
    struct writing writing = {.arena = arena};

    writing.json.out = fopencookie(&writing, "w", (cookie_io_functions_t){.write = append});
    if (!writing.json.out)
        return error_errno(err, "open the reply");
    write_message(&writing, NULL, message);
    fclose(writing.json.out);
    *out = byte_array_view(&writing.text);
    return json_check(&writing.json, err) && arena_check(arena, err);
}

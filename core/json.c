/* core/json.c: Jansson encodes the strings, and this file streams the structure around them.
 *
 * Jansson can only dump a document that is whole in memory, where it takes many times the size of its text. It also has
 * one precision for all the real numbers of a document. So the brackets, commas and numbers are written here. A call
 * tree has millions of those, which is why they go out through the unlocked functions of stdio. */
#include "core/json.h"

#include <assert.h>

#include "core/text.h"

static void put_text(struct json_writer *json, const char *text)
{
    for (; *text; text++)
        putc_unlocked(*text, json->out);
}

/* Writes what goes before a value: a comma unless it is the first, and its key if it has one. */
static void begin_value(struct json_writer *json, const char *key)
{
    if (json->needs_comma)
        putc_unlocked(',', json->out);
    json->needs_comma = true;
    if (key) {
        putc_unlocked('"', json->out);
        put_text(json, key);
        put_text(json, "\":");
    }
}

static void open_container(struct json_writer *json, const char *key, const char *opening)
{
    begin_value(json, key);
    put_text(json, opening);
    json->depth++;
    json->needs_comma = false;
}

static void close_container(struct json_writer *json, const char *closing)
{
    assert(json->depth > 0);
    put_text(json, closing);
    json->depth--;
    json->needs_comma = true;
}

void json_open_object(struct json_writer *json, const char *key)
{
    open_container(json, key, "{");
}

void json_open_row(struct json_writer *json)
{
    open_container(json, NULL, "\n{");
}

void json_close_object(struct json_writer *json)
{
    close_container(json, "}");
}

void json_open_array(struct json_writer *json, const char *key)
{
    open_container(json, key, "[");
}

void json_close_array(struct json_writer *json)
{
    close_container(json, "]");
}

/* Copies Jansson's output to the file, and escapes what JSON allows in a string but we do not: '<', which could end a
 * script element, and DEL and the C1 controls, which could drive a terminal. Jansson never splits a character between
 * two calls. */
static int put_encoded(const char *text, size_t size, void *out)
{
    const uint8_t *bytes = (const uint8_t *)text;

    for (size_t i = 0; i < size; i++) {
        bool is_c1 = bytes[i] == 0xc2 && i + 1 < size && bytes[i + 1] < 0xa0;
        if (is_c1)
            i++; /* The second byte of U+0080 to U+009F equals the code point. */
        if (is_c1 || bytes[i] == '<' || bytes[i] == 0x7f)
            fprintf(out, "\\u%04x", bytes[i]);
        else
            putc_unlocked(bytes[i], out);
    }
    return 0;
}

void json_write_value(struct json_writer *json, const char *key, const json_t *value)
{
    begin_value(json, key);
    if (!value || json_dump_callback(value, put_encoded, json->out, JSON_COMPACT | JSON_ENCODE_ANY) != 0)
        json->has_failed = true;
}

/* Returns NULL if memory runs out. */
static json_t *repaired_string(const char *text)
{
    struct arena arena = {0};
    byte_array valid = {0};

    text_append_valid(&arena, &valid, bytes_of(text));
    json_t *string = arena.failure ? NULL : json_stringn((const char *)byte_array_view(&valid).data, valid.count);
    arena_release(&arena);
    return string;
}

void json_write_string(struct json_writer *json, const char *key, const char *text)
{
    if (!text) {
        json_write_null(json, key);
        return;
    }
    json_t *value = json_string(text);
    if (!value) /* Jansson refuses text that is not UTF-8. */
        value = repaired_string(text);
    json_write_value(json, key, value);
    json_decref(value);
}

/* With fprintf(), the integers would take most of the time of a large report. */
void json_write_integer(struct json_writer *json, const char *key, int64_t number)
{
    char text[sizeof "-9223372036854775808"], *start = text + sizeof text;
    uint64_t magnitude = number < 0 ? -(uint64_t)number : (uint64_t)number;

    *--start = '\0';
    do {
        *--start = (char)('0' + magnitude % 10);
        magnitude /= 10;
    } while (magnitude);
    if (number < 0)
        *--start = '-';
    json_write_number(json, key, start);
}

void json_write_real(struct json_writer *json, const char *key, double number, int digits)
{
    begin_value(json, key);
    fprintf(json->out, "%.*g", digits, number);
}

void json_write_number(struct json_writer *json, const char *key, const char *number)
{
    begin_value(json, key);
    put_text(json, number ? number : "null");
}

void json_write_bool(struct json_writer *json, const char *key, bool value)
{
    begin_value(json, key);
    put_text(json, value ? "true" : "false");
}

void json_write_null(struct json_writer *json, const char *key)
{
    json_write_number(json, key, NULL);
}

bool json_check(const struct json_writer *json, struct error *err)
{
    assert(json->depth == 0);
    return !json->has_failed || error_set(err, ERROR_SYSTEM, "out of memory");
}

bool json_finish(struct json_writer *json, struct error *err)
{
    json_close_object(json);
    put_text(json, "\n");
    return json_check(json, err);
}

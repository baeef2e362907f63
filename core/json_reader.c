/* core/json_reader.c: matches only the punctuation between values. Jansson is told to stop after one value, and says
 * how far it has read. */
#include "core/json_reader.h"

#include "core/scanner.h"
#include "core/text.h"

/* Jansson needs up to about 100 bytes for each byte of a value, so a value may be this part of the arena's limit. */
#define VALUE_SHARE_OF_LIMIT 256
#define VALUE_MAX_BYTES (4 * MIB)

struct json_reader json_reader_of(struct bytes input, const struct arena *arena)
{
    struct json_reader reader = {input, input, VALUE_MAX_BYTES};

    if (arena->limit_bytes)
        reader.value_max_bytes = MIN(arena->limit_bytes / VALUE_SHARE_OF_LIMIT, VALUE_MAX_BYTES);
    scan_byte_order_mark(&reader.rest);
    return reader;
}

json_t *json_read_value(struct json_reader *reader, struct error *err)
{
    const size_t flags = JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL;
    json_error_t outcome;
    char shown[JSON_ERROR_TEXT_LENGTH];

    scan_end(&reader->rest);
    /* A string takes only a few times its own length, so it needs no limit beyond that of the input. */
    size_t size = MIN(reader->rest.size, bytes_start_with(reader->rest, "\"") ? INT32_MAX : reader->value_max_bytes);
    json_t *value = json_loadb((const char *)reader->rest.data, size, flags, &outcome);
    size_t used = MIN((size_t)outcome.position, size);
    if (value) {
        bytes_take(&reader->rest, used);
    } else if (used == reader->rest.size) {
        error_format(err, ERROR_INPUT, "it is cut short");
    } else if (used == size) {
        error_format(err, ERROR_LIMIT, "a node or another value is longer than the limit of %zu KiB", size / KIB);
    } else {
        text_printable(shown, sizeof shown, bytes_of(outcome.text));
        error_format(err, ERROR_INPUT, "not valid JSON: %s", shown);
    }
    return value;
}

bool json_skip_value(struct json_reader *reader, struct error *err)
{
    json_t *value = json_read_value(reader, err);
    bool ok = value != NULL;

    json_decref(value);
    return ok;
}

static bool expect(struct json_reader *reader, const char *token, struct error *err)
{
    if (scan_literal(&reader->rest, token))
        return true;
    return reader->rest.size ? error_set(err, ERROR_INPUT, "not valid JSON: expected '%s'", token)
                             : error_set(err, ERROR_INPUT, "it is cut short");
}

static bool read_key(struct json_reader *reader, struct bytes *key, struct error *err)
{
    scan_end(&reader->rest);
    const uint8_t *start = reader->rest.data;

    if (!expect(reader, "\"", err))
        return false;
    *key = scan_until(&reader->rest, '"');
    if (memchr(key->data, '\\', key->size)) { /* That quote may have been escaped, so Jansson finds the end. */
        reader->rest = (struct bytes){start, reader->rest.size + (size_t)(reader->rest.data - start)};
        if (!json_skip_value(reader, err))
            return false;
    }
    return expect(reader, ":", err);
}

bool json_read_object(struct json_reader *reader, json_visitor *visit, void *context, struct error *err)
{
    struct bytes key;

    if (!expect(reader, "{", err))
        return false;
    if (scan_literal(&reader->rest, "}"))
        return true;
    do {
        if (!read_key(reader, &key, err) || !visit(context, key, err))
            return false;
    } while (scan_literal(&reader->rest, ","));
    return expect(reader, "}", err);
}

bool json_read_array(struct json_reader *reader, json_visitor *visit, void *context, struct error *err)
{
    if (!expect(reader, "[", err))
        return false;
    if (scan_literal(&reader->rest, "]"))
        return true;
    do {
        if (!visit(context, bytes_of(""), err))
            return false;
    } while (scan_literal(&reader->rest, ","));
    return expect(reader, "]", err);
}

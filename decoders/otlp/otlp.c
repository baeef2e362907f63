/* decoders/otlp/otlp.c: divides an input into messages, and each message into parts. Start here to learn the decoder.
 *
 * A request is one message. A file may have several: a collector's file exporter writes JSON one to a line, and binary
 * ones each after its length. protobuf-c decodes a message whole, and request.c validates it. Successive profiles with
 * the same resource and time are then one part, which part.c decodes when the sink asks for it. */
#include "decoders/otlp/otlp.h"

#include <endian.h>

#include "core/scanner.h"
#include "decoders/otlp/part.h"
#include "decoders/protobuf/json.h"

/* A field that holds a message or a string starts with this byte. */
#define KEY_OF(number) ((number) << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
#define KEY_RESOURCE KEY_OF(1)
#define KEY_DICTIONARY KEY_OF(2)
#define LENGTH_PREFIX_BYTES 4

struct splitter {
    const struct decode_options *options;
    const struct origin *origin;
    struct part_sink *sink;
    struct arena arena; /* It holds the current message. */
};

/* Parts */

static bool have_same_type(const Otlp__Dictionary *dictionary, const Otlp__Profile *a, const Otlp__Profile *b)
{
    return strcmp(otlp_string(dictionary, a->sample_type->type_strindex),
                  otlp_string(dictionary, b->sample_type->type_strindex)) == 0;
}

/* Returns how many of the profiles make the next part. One that is not valid is alone, and so fails alone. */
static size_t count_columns(const Otlp__Dictionary *dictionary, Otlp__Profile *const *profiles, size_t count)
{
    struct error ignored;

    for (size_t i = 0; i < MIN(count, OTLP_MAX_COLUMNS); i++) {
        bool joins = profiles[i]->time_unix_nano == profiles[0]->time_unix_nano &&
                     profiles[i]->duration_nano == profiles[0]->duration_nano &&
                     otlp_profile_check(dictionary, profiles[i], &ignored);
        for (size_t j = 0; joins && j < i; j++)
            joins = !have_same_type(dictionary, profiles[i], profiles[j]);
        if (!joins)
            return MAX(i, 1);
    }
    return MIN(count, OTLP_MAX_COLUMNS);
}

static bool split_resource(struct splitter *splitter, struct otlp_message *message,
                           const Otlp__ResourceProfiles *resource, struct error *err)
{
    struct otlp_part part = {
        {otlp_part_decode}, message, resource->resource, otlp_digest_resource(&message->digest, resource->resource)};

    for (size_t i = 0; i < resource->n_scope_profiles; i++) {
        const Otlp__ScopeProfiles *scope = resource->scope_profiles[i];
        for (size_t first = 0; first < scope->n_profiles; first += part.part.profile_count) {
            part.profiles = scope->profiles + first;
            part.part.profile_count = count_columns(message->dictionary, part.profiles, scope->n_profiles - first);
            if (!splitter->sink->take(splitter->sink, &part.part, err) || !arena_check(&splitter->arena, err))
                return false;
        }
    }
    return true;
}

static size_t count_profiles(const Otlp__Request *request)
{
    size_t count = 0;

    for (size_t i = 0; i < request->n_resource_profiles; i++)
        for (size_t j = 0; j < request->resource_profiles[i]->n_scope_profiles; j++)
            count += request->resource_profiles[i]->scope_profiles[j]->n_profiles;
    return count;
}

/* `request` is NULL if it could not be decoded, and `err` then says why. */
static bool split_message(struct splitter *splitter, const Otlp__Request *request, struct error *err)
{
    if (!request || !otlp_request_check(request, err))
        return otlp_blame_release(err);
    if (!request->n_resource_profiles)
        return true;

    struct otlp_message message = {request->dictionary, splitter->options, splitter->origin};
    if (splitter->sink->expect && !splitter->sink->expect(splitter->sink, count_profiles(request), err))
        return false;
    if (!otlp_digest_init(&message.digest, message.dictionary, &splitter->arena) ||
        !otlp_stacks_init(&message.stacks, message.dictionary, message.options, &splitter->arena))
        return arena_error(&splitter->arena, err);
    for (size_t i = 0; i < request->n_resource_profiles; i++)
        if (!split_resource(splitter, &message, request->resource_profiles[i], err))
            return false;
    return true;
}

/* Binary */

/* Removes the key and the length of a resource or a dictionary, and returns that key. Returns 0 for anything else. */
static uint8_t take_field_start(struct bytes *rest, uint64_t *length)
{
    uint8_t key = rest->size ? *bytes_take(rest, 1).data : 0;

    *length = 0;
    for (int shift = 0; (key == KEY_RESOURCE || key == KEY_DICTIONARY) && rest->size && shift < 64; shift += 7) {
        uint8_t byte = *bytes_take(rest, 1).data;
        *length |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return key;
    }
    return 0;
}

/* pprof uses the same two keys, for a sample type and a sample. But a sample type holds only numbers. A sample has only
 * three fields, and does not start with an empty one, as each table of a dictionary does. */
static bool starts_message(struct bytes start)
{
    uint64_t length;
    uint8_t key = take_field_start(&start, &length);

    if (!key || length < 2 || start.size < 2)
        return false;

    int number = start.data[0] >> 3;
    if (start.data[0] != KEY_OF(number) || number < 1)
        return false;
    return key == KEY_RESOURCE ? number <= 3 : number <= 7 && (number > 3 || start.data[1] == 0);
}

/* Removes the length that stands before a message, if there is one. Read as a length, a message's own first bytes would
 * be at least 160 MiB. */
static bool take_length_prefix(struct bytes *rest, size_t *length)
{
    uint32_t prefix;

    if (rest->size < LENGTH_PREFIX_BYTES || *rest->data >= KEY_RESOURCE)
        return false;
    memcpy(&prefix, bytes_take(rest, LENGTH_PREFIX_BYTES).data, sizeof prefix);
    *length = be32toh(prefix);
    return true;
}

bool otlp_sniff(const struct format_probe *probe)
{
    struct bytes start = probe->start;
    size_t length;

    take_length_prefix(&start, &length);
    return !probe->is_text && starts_message(start);
}

/* Files that are joined with `cat` would be one valid message, whose merged dictionary gives the later ones wrong
 * names. So this returns where the first message ends. If messages start with their dictionary, that is at the start of
 * the second dictionary. Otherwise it is at the end of the first one. */
static size_t find_message_end(struct bytes input)
{
    struct bytes rest = input;
    size_t dictionary_end = 0;
    uint64_t length;

    for (size_t start = 0; rest.size; start = input.size - rest.size) {
        uint8_t key = take_field_start(&rest, &length);
        if (!key)
            break;
        if (key == KEY_DICTIONARY && dictionary_end)
            return *input.data == KEY_DICTIONARY ? start : dictionary_end;
        bytes_take(&rest, length);
        if (key == KEY_DICTIONARY)
            dictionary_end = input.size - rest.size;
    }
    return input.size;
}

static bool split_next_binary(struct splitter *splitter, struct bytes *rest, struct error *err)
{
    size_t length;

    if (!take_length_prefix(rest, &length))
        length = find_message_end(*rest);
    if (length > rest->size)
        return error_set(err, ERROR_INPUT, "an OTLP message is cut short");

    const Otlp__Request *request =
        message_decode(&otlp__request__descriptor, bytes_take(rest, length), ENCODING_PROTO, &splitter->arena, err);
    if (!request && err->kind == ERROR_INPUT)
        error_format(err, ERROR_INPUT, "it is cut short, or a field has the wrong type");
    return split_message(splitter, request, err);
}

bool otlp_split(struct bytes input, const struct decode_options *options, const struct origin *origin,
                size_t limit_bytes, struct part_sink *sink, struct error *err)
{
    struct splitter splitter = {options, origin, sink, {.limit_bytes = limit_bytes}};
    bool ok = true;

    for (struct bytes rest = input; ok && rest.size;) {
        size_t offset = input.size - rest.size;
        ok = split_next_binary(&splitter, &rest, err) || (offset && error_wrap(err, "offset %zu", offset));
        arena_release(&splitter.arena);
    }
    return ok;
}

/* JSON */

bool otlp_json_sniff(const struct format_probe *probe)
{
    struct bytes text = probe->text;

    return scan_literal(&text, "{") &&
           (scan_literal(&text, "\"resourceProfiles\"") || scan_literal(&text, "\"resource_profiles\"") ||
            scan_literal(&text, "\"dictionary\""));
}

bool otlp_json_split(struct bytes input, const struct decode_options *options, const struct origin *origin,
                     size_t limit_bytes, struct part_sink *sink, struct error *err)
{
    struct splitter splitter = {options, origin, sink, {.limit_bytes = limit_bytes}};
    struct json_reader json = json_reader_of(input, &splitter.arena);
    bool ok = true;

    while (ok && !scan_end(&json.rest)) {
        const Otlp__Request *request = message_read_json(&otlp__request__descriptor, &json, &splitter.arena, err);
        if (!request)
            error_prepend(err, "offset %zu", json_reader_offset(&json));
        ok = split_message(&splitter, request, err);
        arena_release(&splitter.arena);
    }
    return ok;
}

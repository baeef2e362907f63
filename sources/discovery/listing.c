/* sources/discovery/listing.c: chooses between JSON and YAML, checks each group, and keeps what a target needs. */
#include "sources/discovery/listing.h"

#include <assert.h>
#include <strings.h>

#include "core/labels.h"
#include "core/scanner.h"
#include "sources/discovery/groups.h"
#include "sources/target.h"

/* This allows for the longest name that DNS has, and a port. */
#define ADDRESS_MAX_BYTES 260

struct builder {
    struct group_reader reader;
    const struct listing_request *request;
    struct listing *listing;
};

void omissions_add(struct omissions *omissions, const struct error *cause)
{
    if (omissions->count++ == 0)
        omissions->first = *cause;
}

static void omit(struct builder *builder, struct error *cause, const char *what)
{
    error_prepend(cause, "%s:%zu: %s is left out", builder->request->name, builder->reader.line, what);
    omissions_add(&builder->listing->omissions, cause);
}

static void append(struct listing *listing, const char *text)
{
    byte_array_append(&listing->arena, &listing->strings, text, strlen(text) + 1);
}

/* Returns "" for null, and NULL for a value that is no scalar. */
static const char *text_of(const json_t *value)
{
    if (json_is_boolean(value))
        return json_is_true(value) ? "true" : "false";
    return json_is_null(value) ? "" : json_string_value(value);
}

/* Go, and so Prometheus, matches the keys of JSON without regard to case. A member that is null is set to NULL. */
static bool find_members(json_t *group, json_t **targets, json_t **labels, struct error *err)
{
    const char *key;
    json_t *value;

    if (!json_is_object(group))
        return error_set(err, ERROR_INPUT, "expected keys with values, such as {\"targets\": [\"host:6060\"]}");
    json_object_foreach (group, key, value) {
        json_t **member = strcasecmp(key, "targets") == 0 ? targets : strcasecmp(key, "labels") == 0 ? labels : NULL;
        if (!member)
            return error_set(err, ERROR_INPUT, "unknown key \"%.64s\"; the keys here are targets, labels", key);
        *member = text_of(value) && !*text_of(value) ? NULL : value;
    }
    return !*labels || json_is_object(*labels) || error_set(err, ERROR_INPUT, "labels: expected names with values");
}

/* These labels identify the target. If one of them is invalid, the whole group is left out, and not just the label. */
static bool check_identity(const json_t *labels, struct error *err)
{
    static const char *const names[] = {"service", "service_name", "instance", "__scheme__"};
    const char *scheme = labels_get(labels, "__scheme__");

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const json_t *value = json_object_get(labels, names[i]);
        if (value && !text_of(value))
            return error_set(err, ERROR_INPUT, "%s: expected one value", names[i]);
        if (value && *text_of(value) && !labels_check_name(text_of(value), err))
            return error_wrap(err, "%s", names[i]);
    }
    return !*scheme || strcasecmp(scheme, "http") == 0 || strcasecmp(scheme, "https") == 0 ||
           error_set(err, ERROR_INPUT, "__scheme__: it must be http or https");
}

/* As in Prometheus, a label with no value is no label, and those that start with "__" are dropped. */
static void append_labels(struct builder *builder, json_t *labels)
{
    const char *name;
    json_t *value;

    json_object_foreach (labels, name, value) {
        const char *text = text_of(value);
        struct error err;
        if ((text && !*text) || (bytes_start_with(bytes_of(name), "__") && strcmp(name, "__scheme__") != 0))
            continue;
        if (!text)
            error_format(&err, ERROR_INPUT, "%.64s: expected one value", name);
        if (!text || !labels_check_name(name, &err)) {
            omit(builder, &err, "a label");
            continue;
        }
        append(builder->listing, name);
        append(builder->listing, text);
    }
    append(builder->listing, "");
}

/* A URL is not quoted in the message, because it may hold a password. */
static bool check_address(const char *address, struct error *err)
{
    struct arena scratch = {0};
    struct url url;

    if (!address || !*address || strlen(address) > ADDRESS_MAX_BYTES)
        return error_set(err, ERROR_INPUT, "it must be host:port");
    if (strpbrk(address, "/@?#"))
        return error_set(err, ERROR_INPUT, "it must be host:port, not a URL");
    bool ok = url_parse(arena_printf(&scratch, "http://%s", address), &scratch, &url, err);
    ok = arena_check(&scratch, err) && (ok || error_wrap(err, "\"%s\"", address));
    arena_release(&scratch);
    return ok;
}

/* A single address is a list of one. */
static bool append_addresses(struct builder *builder, const json_t *targets, struct error *err)
{
    for (size_t i = 0; i < (json_is_array(targets) ? json_array_size(targets) : 1); i++) {
        const char *address = json_string_value(json_is_array(targets) ? json_array_get(targets, i) : targets);
        if (check_address(address, err)) {
            append(builder->listing, address);
            builder->listing->address_count++;
        } else if (error_is_about_input(err)) {
            omit(builder, err, "a target");
        } else {
            return false;
        }
    }
    append(builder->listing, "");
    return true;
}

/* Prometheus refuses a JSON number as the value of a label, and Jansson loses its spelling, as in 1.10. This error
 * makes listing_read() turn to YAML, which keeps the spelling. */
static bool check_no_numbers(json_t *labels, struct error *err)
{
    const char *name;
    json_t *value;

    json_object_foreach (labels, name, value) {
        if (json_is_number(value))
            return error_set(err, ERROR_INPUT, "%.64s: put the number in quotes", name);
    }
    return true;
}

static bool add_group(struct group_reader *reader, json_t *group, struct error *err)
{
    struct builder *builder = CONTAINER_OF(reader, struct builder, reader);
    json_t *targets = NULL, *labels = NULL;

    if (builder->request->cancelled && *builder->request->cancelled)
        return error_set(err, ERROR_SYSTEM, "stopped");
    if (json_is_null(group))
        return true;
    bool is_group = find_members(group, &targets, &labels, err);
    if (is_group && !check_no_numbers(labels, err))
        return false;
    if (!is_group || !check_identity(labels, err)) {
        omit(builder, err, "a group");
        return true;
    }
    if (!targets || (json_is_array(targets) && !json_array_size(targets)))
        return true;
    append_labels(builder, labels);
    return append_addresses(builder, targets, err) && arena_check(&builder->listing->arena, err);
}

static bool read_groups(struct listing *listing, const struct listing_request *request,
                        bool (*read)(struct group_reader *reader, struct error *err), struct error *err)
{
    struct builder builder = {{request->source, add_group}, request, listing};

    listing->arena.limit_bytes = request->limit_bytes;
    if (!read(&builder.reader, err)) {
        listing_release(listing);
        return error_wrap(err, "%s:%zu", request->name, builder.reader.line);
    }
    if (builder.reader.has_more_documents) {
        error_format(err, ERROR_INPUT, "remove the ---");
        omit(&builder, err, "a second YAML document");
    }
    return true;
}

static bool starts_as_array(const struct byte_source *source, bool *is_array, struct error *err)
{
    uint8_t block[4 * KIB];
    struct bytes start = {block, MIN(sizeof block, source->size)};

    if (source->size > LIST_MAX_BYTES)
        return error_set(err, ERROR_LIMIT, "it is larger than the limit of %zu MiB", LIST_MAX_BYTES / MIB);
    if (start.size && !source->read(source, 0, block, start.size, err))
        return false;
    scan_byte_order_mark(&start);

    struct bytes line;
    size_t line_number = 0;
    *is_array = scan_filled_line(&start, &line, &line_number) && bytes_start_with(line, "[");
    return true;
}

/* The text starts as JSON does, but `err` says why it is not JSON. It may still be YAML in flow style. Where JSON is
 * expected, damage is more likely, so any fault in the YAML leaves `err` as it is. */
static bool read_flow_yaml(struct listing *listing, const struct listing_request *request, struct error *err)
{
    struct error yaml_error = {0};
    bool ok = read_groups(listing, request, groups_read_yaml, &yaml_error);

    if (!ok && (!request->expects_json || yaml_error.kind == ERROR_SYSTEM))
        *err = yaml_error;
    if (ok && request->expects_json && listing->omissions.count) {
        listing_release(listing);
        return false;
    }
    return ok;
}

bool listing_read(struct listing *listing, const struct listing_request *request, struct error *err)
{
    bool is_array;

    assert(!listing->strings.count && request->limit_bytes);
    if (!starts_as_array(request->source, &is_array, err))
        return error_wrap(err, "%s", request->name);
    bool ok = read_groups(listing, request, is_array ? groups_read_json : groups_read_yaml, err);
    if (!ok && is_array && err->kind == ERROR_INPUT)
        ok = read_flow_yaml(listing, request, err);
    if (!ok)
        return false;
    if (listing->address_count || !listing->omissions.count)
        return true;
    *err = listing->omissions.first;
    listing_release(listing);
    return false;
}

void listing_release(struct listing *listing)
{
    arena_release(&listing->arena);
    *listing = (struct listing){0};
}

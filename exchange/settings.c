/* exchange/settings.c: the keys of the `push` and `forward` sections. A destination is completed as it is added: it
 * gets its exporter, the full URL of its requests, and a name. */
#include "exchange/settings.h"

#include "core/attributes.h"
#include "core/profile.h"
#include "core/text.h"
#include "core/times.h"
#include "exchange/protocols.h"
#include "remote/url.h"

#define IN_PUSH(member) offsetof(struct push_config, member)
const struct key push_keys[] = {
    {"enabled", KEY_BOOLEAN, IN_PUSH(is_enabled)},
    {"max_request_size", KEY_SIZE, IN_PUSH(max_request_bytes), KIB},
    {"max_rate", KEY_SIZE, IN_PUSH(max_bytes_per_second), KIB},
    {"max_series", KEY_INTEGER, IN_PUSH(max_series), 1, 1000000},
    {"sample_labels", KEY_LABEL_NAMES, IN_PUSH(sample_labels), 0, SAMPLE_LABELS_MAX_COUNT},
    {"attributes", KEY_ATTRIBUTE_KEYS, IN_PUSH(attributes), 0, ATTRIBUTES_MAX_REQUESTED},
    {"threads", KEY_BOOLEAN, IN_PUSH(threads)},
    {0},
};

/* A NULL name gives the default. */
static const struct exporter *find_exporter(const char *name)
{
    for (size_t i = 0; i < exporter_count; i++)
        if (!name || strcmp(exporters[i]->name, name) == 0)
            return exporters[i];
    return NULL;
}

static bool check_protocol(const void *field, struct error *err)
{
    char names[64] = "";

    for (size_t i = 0; i < exporter_count; i++)
        text_join(names, sizeof names, " or ", exporters[i]->name);
    return find_exporter(*(const char *const *)field) || error_set(err, ERROR_INPUT, "it must be %s", names);
}

#define IN_FORWARD(member) offsetof(struct forward_config, member)
const struct key forward_keys[] = {
    {"url", KEY_TEXT, IN_FORWARD(url)},
    {"protocol", KEY_TEXT, IN_FORWARD(protocol), .check = check_protocol},
    {"name", KEY_NAME, IN_FORWARD(name)},
    {"tenant", KEY_LINE, IN_FORWARD(tenant)},
    {"select", KEY_SELECTOR, IN_FORWARD(select)},
    {"timeout", KEY_DURATION, IN_FORWARD(timeout_ms)},
    {"HTTP", KEY_GROUP, IN_FORWARD(http), .keys = http_settings_keys},
    {0},
};

/* The configured URL may be the server's base, with or without a final slash, or may already end in `path`. */
static const char *url_with_path(const struct url *url, const char *path, struct arena *arena)
{
    size_t base_length = strlen(url->path);

    if (text_ends_with(url->path, path))
        base_length -= strlen(path);
    else if (text_ends_with(url->path, "/"))
        base_length--;
    return url_derive(url, arena_printf(arena, "%.*s%s", (int)base_length, url->path, path), NULL, arena);
}

/* The name is the key of the destination's queue in the database. If its form changed, all would be sent again. */
static const char *default_name(const struct url *url, const char *tenant, struct arena *arena)
{
    int length = (int)strlen(url->shown) - (text_ends_with(url->shown, "/") ? 1 : 0);

    return arena_printf(arena, "%.*s%s%s", length, url->shown, tenant ? " as " : "", tenant ? tenant : "");
}

static bool add_forward(void *field, void *item, struct arena *arena, struct error *err)
{
    forward_config_array *forwards = field;
    struct forward_config forward = *(struct forward_config *)item;
    struct url url;

    if (!forward.url)
        return error_set(err, ERROR_INPUT, "a destination needs url: URL");
    if (!url_parse(forward.url, arena, &url, err) || !http_settings_check(&forward.http, err))
        return false;
    forward.exporter = find_exporter(forward.protocol);
    forward.url = url_with_path(&url, forward.exporter->path, arena);
    if (!forward.name)
        forward.name = default_name(&url, forward.tenant, arena);
    for (size_t i = 0; i < forwards->count; i++)
        if (strcmp(forwards->items[i].name, forward.name) == 0)
            return error_set(err, ERROR_INPUT, "the destination %s is given twice; remove one, or give it a name",
                             forward.name);
    array_add(arena, forwards, forward);
    return true;
}

static const struct forward_config forward_defaults = {.timeout_ms = 30 * SECOND_MS};

const struct item_type forward_items = {sizeof forward_defaults, &forward_defaults, "url: URL", .may_be_null = true,
                                        .add = add_forward};

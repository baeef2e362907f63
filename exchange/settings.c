/* exchange/settings.c: the keys of the `push` and `forward` sections. */
#include "exchange/settings.h"

#include "core/profile.h"
#include "core/text.h"
#include "core/times.h"
#include "remote/url.h"

#define PUSH_PATH "/push.v1.PusherService/Push"

#define IN_PUSH(member) offsetof(struct push_config, member)
const struct key push_keys[] = {
    {"enabled", KEY_BOOLEAN, IN_PUSH(is_enabled)},
    {"max_request_size", KEY_SIZE, IN_PUSH(max_request_bytes), KIB},
    {"max_rate", KEY_SIZE, IN_PUSH(max_bytes_per_second), KIB},
    {"max_series", KEY_INTEGER, IN_PUSH(max_series), 1, 1000000},
    {"sample_labels", KEY_LABEL_NAMES, IN_PUSH(sample_labels), 0, SAMPLE_LABELS_MAX_COUNT},
    {"threads", KEY_BOOLEAN, IN_PUSH(threads)},
    {0},
};

#define IN_FORWARD(member) offsetof(struct forward_config, member)
const struct key forward_keys[] = {
    {"url", KEY_TEXT, IN_FORWARD(url)},
    {"name", KEY_NAME, IN_FORWARD(name)},
    {"tenant", KEY_LINE, IN_FORWARD(tenant)},
    {"select", KEY_SELECTOR, IN_FORWARD(select)},
    {"timeout", KEY_DURATION, IN_FORWARD(timeout_ms)},
    {"HTTP", KEY_GROUP, IN_FORWARD(http), .keys = http_settings_keys},
    {0},
};

static bool add_forward(void *field, void *item, struct arena *arena, struct error *err)
{
    forward_config_array *forwards = field;
    struct forward_config forward = *(struct forward_config *)item;
    struct url url;

    if (!forward.url)
        return error_set(err, ERROR_INPUT, "a destination needs url: URL");
    if (!url_parse(forward.url, arena, &url, err) || !http_settings_check(&forward.http, err))
        return false;
    int base_length = (int)(strlen(url.path) -
                            (text_ends_with(url.path, PUSH_PATH) ? strlen(PUSH_PATH) : text_ends_with(url.path, "/")));
    forward.url = url_derive(&url, arena_printf(arena, "%.*s" PUSH_PATH, base_length, url.path), NULL, arena);
    if (!forward.name)
        forward.name = arena_printf(arena, "%.*s%s%s", (int)strlen(url.shown) - text_ends_with(url.shown, "/"),
                                    url.shown, forward.tenant ? " as " : "", forward.tenant ? forward.tenant : "");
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

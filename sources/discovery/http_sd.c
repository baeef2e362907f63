/* sources/discovery/http_sd.c: the discovery type `http_sd_configs`. One GET at each refresh gives the whole list. */
#include "sources/discovery/discovery.h"
#include "sources/discovery/groups.h"

#define REQUEST_TIMEOUT_MS (30 * SECOND_MS)

/* A file with nothing in it lists no targets, but such a reply comes from a server that is broken. */
static bool is_blank(const struct byte_source *reply)
{
    char text[64] = "";
    struct error ignored;

    if (!reply->size)
        return true;
    return reply->size < sizeof text && reply->read(reply, 0, text, reply->size, &ignored) &&
           strspn(text, " \t\r\n") == reply->size;
}

static void read_reply(struct discovery *discovery, const struct discovery_config *config)
{
    struct known_list *list = known_lists_add(&discovery->lists, config->shown);
    struct error err = discovery->request.error;

    if (!list)
        return;
    if (discovery->request.outcome == HTTP_OK && !is_blank(&discovery->reply.source)) {
        known_lists_update(&discovery->lists, list, &discovery->reply.source, true);
        return;
    }
    if (discovery->request.outcome == HTTP_OK)
        error_format(&err, ERROR_INPUT, "the reply is empty; a list of no targets is []");
    err.kind = ERROR_SYSTEM;
    error_prepend(&err, "%s", list->name);
    known_list_fail(list, &err);
}

static void on_reply(struct http_request *request)
{
    discovery_end_fetch(request->context);
}

static void fetch(struct discovery *discovery)
{
    const struct discovery_config *config = discovery->config;

    discovery->request = (struct http_request){
        .url = config->url,
        .settings = &config->http,
        .headers = {config->refresh_header, "Accept: application/json"},
        .timeout_ms = REQUEST_TIMEOUT_MS,
        .max_bytes = LIST_MAX_BYTES,
        .body = &discovery->reply.sink,
        .on_done = on_reply,
        .context = discovery,
    };
    if (!http_start(discovery->context->http, &discovery->request))
        on_reply(&discovery->request);
}

static bool add_item(void *field, void *item, struct arena *arena, struct error *err)
{
    discovery_config_array *configs = field;
    struct discovery_config *config = item;
    struct url url;

    if (!config->url)
        return error_set(err, ERROR_INPUT, "http_sd_configs: it needs a url");
    if (!url_parse(config->url, arena, &url, err) || !http_settings_check(&config->http, err))
        return error_wrap(err, "http_sd_configs");
    config->url = url.whole;
    config->shown = url.shown;
    config->refresh_header =
        arena_printf(arena, "X-Prometheus-Refresh-Interval-Seconds: %g", (double)config->refresh_ms / SECOND_MS);
    array_add(arena, configs, *config);
    return true;
}

static const struct key item_keys[] = {
    {"url", KEY_TEXT, offsetof(struct discovery_config, url)},
    {"refresh_interval", KEY_DURATION, offsetof(struct discovery_config, refresh_ms)},
    {"HTTP", KEY_GROUP, offsetof(struct discovery_config, http), .keys = http_settings_keys},
    {0},
};
static const struct discovery_config defaults = {.type = &http_discovery, .refresh_ms = MINUTE_MS};
static const struct item_type items = {sizeof defaults, &defaults, "url: ...", .add = add_item};
static const struct key keys[] = {{"http_sd_configs", KEY_ITEMS, .keys = item_keys, .items = &items}, {0}};

const struct discovery_type http_discovery = {keys, fetch, read_reply, .longest_wait_ms = TIME_MAX_MS,
                                              .retry_ms = 5 * SECOND_MS};

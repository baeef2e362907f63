/* sources/discovery/http_sd.c: the discovery type `http_sd_configs`. One GET at each refresh gives the whole list. */
#include "config/document.h"
#include "sources/discovery/discovery.h"

#define REQUEST_TIMEOUT_MS (30 * SECOND_MS)

static void on_reply(struct http_request *request)
{
    struct discovery *discovery = request->context;
    struct fetched_texts *fetched = &discovery->fetched;
    struct fetched_text reply = {.name = discovery->config->shown};

    if (request->outcome != HTTP_OK ||
        !source_read_all(&discovery->reply.source, CONFIG_MAX_BYTES, &fetched->arena, &reply.text, &request->error))
        reply = (struct fetched_text){
            .name = reply.name, .failure = arena_printf(&fetched->arena, "%s: %s", reply.name, request->error.message)};
    array_add(&fetched->arena, &fetched->all, reply);
    spool_release(&discovery->reply);
    discovery_end_fetch(discovery);
}

static void fetch(struct discovery *discovery)
{
    const struct discovery_config *config = discovery->config;

    discovery->request = (struct http_request){
        .url = config->url,
        .settings = &config->http,
        .headers = {config->refresh_header},
        .timeout_ms = REQUEST_TIMEOUT_MS,
        .max_bytes = CONFIG_MAX_BYTES,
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

const struct discovery_type http_discovery = {keys, fetch, .longest_wait_ms = TIME_MAX_MS, .retry_ms = 5 * SECOND_MS};

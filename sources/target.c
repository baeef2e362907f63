/* Tells, at a reload, what is as it was. */
#include <xxhash.h>

#include "config/config.h"
#include "core/text.h"

static uint64_t add_texts(uint64_t hash, const char *const *texts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        hash = XXH3_64bits_withSeed(texts[i] ? texts[i] : "", texts[i] ? strlen(texts[i]) + 1 : 0, hash);
    return XXH3_64bits_withSeed(&count, sizeof count, hash);
}

static uint64_t add_http(uint64_t hash, const struct http_settings *http)
{
    const char *const texts[] = {
        http->user.text,          http->user.file,        http->password.text,    http->password.file,
        http->authorization_type, http->credentials.text, http->credentials.file, http->ca_file,
        http->cert_file,          http->key_file,         http->server_name,      http->proxy_url,
        http->unix_socket,
    };

    return add_texts(add_texts(hash + http->skips_verification, texts, COUNT_OF(texts)), http->headers.items,
                     http->headers.count);
}

uint64_t target_fingerprint(const struct target_config *target)
{
    const char *const texts[] = {target->origin.labels, target->source, target->jfr_url, target->symbol_endpoint.url};
    const struct string_list lists[] = {
        {(const char **)target->profile_urls, PROFILE_COUNT}, target->sample_labels, target->extra_events};
    const int64_t numbers[] = {target->interval_ms,     target->timeout_ms, target->max_response_bytes,
                               target->max_stack_depth, target->threads,    target->has_own_instance};
    uint64_t hash =
        add_texts(XXH3_64bits_withSeed(numbers, sizeof numbers, target_identity(target)), texts, COUNT_OF(texts));

    for (size_t i = 0; i < COUNT_OF(lists); i++)
        hash = add_texts(hash, lists[i].items, lists[i].count);
    return add_http(hash, &target->http);
}

static uint64_t hash_forwards(const struct config *config)
{
    uint64_t hash = 0;

    for (size_t i = 0; i < config->forwards.count; i++) {
        const struct forward_config *forward = &config->forwards.items[i];
        const char *const texts[] = {forward->url, forward->name, forward->tenant, forward->select};
        hash = add_http(add_texts(hash + (uint64_t)forward->timeout_ms, texts, COUNT_OF(texts)), &forward->http);
    }
    return hash;
}

static uint64_t hash_push(const struct push_config *push)
{
    const int64_t numbers[] = {push->is_enabled, push->threads, push->max_request_bytes, push->max_bytes_per_second,
                               push->max_series};

    return add_texts(XXH3_64bits(numbers, sizeof numbers), push->sample_labels.items, push->sample_labels.count);
}

uint64_t target_identity_of(const char *service, const char *instance, const char *source)
{
    const char *const names[] = {service, instance};
    size_t length = strlen(source), default_length = strlen("/debug/pprof");

    while (length > 1 && source[length - 1] == '/')
        length--;
    if (length > default_length && strncmp(source + length - default_length, "/debug/pprof", default_length) == 0)
        length -= default_length;
    return XXH3_64bits_withSeed(source, length, add_texts(0, names, COUNT_OF(names)));
}

static uint64_t hash_symbols(const struct symbol_settings *symbols)
{
    const int64_t numbers[] = {symbols->cache_bytes, symbols->max_file_bytes, symbols->timeout_ms,
                               symbols->miss_expiry_ms};
    uint64_t hash = add_texts(XXH3_64bits(numbers, sizeof numbers), symbols->paths.items, symbols->paths.count);

    return add_texts(add_texts(hash, symbols->debuginfod_urls.items, symbols->debuginfod_urls.count),
                     &symbols->cache_path, 1);
}

static bool differ(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) != 0 : a != b;
}

void config_keep_fixed_settings(struct config *config, const struct config *running, char *keys, size_t keys_size)
{
    const struct {
        const char *key;
        bool differs;
    } settings[] = {
        {"storage.path", differ(config->database, running->database)},
        {"memory_limit", config->policy.memory_limit_bytes != running->policy.memory_limit_bytes},
        {"listen", differ(config->listen, running->listen)},
        {"http.cert_file",
         differ(config->cert_file, running->cert_file) || differ(config->key_file, running->key_file)},
        {"symbols", hash_symbols(&config->symbols) != hash_symbols(&running->symbols)},
        {"forward", hash_forwards(config) != hash_forwards(running)},
        {"push", hash_push(&config->push) != hash_push(&running->push)},
    };

    *keys = '\0';
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (settings[i].differs)
            text_join(keys, keys_size, ", ", settings[i].key);
    config->policy.memory_limit_bytes = running->policy.memory_limit_bytes;
    config->listen = running->listen;
}

const struct target_config *config_find_target(const struct config *config, uint64_t identity)
{
    uint32_t id = table_find(&config->identities, &identity);

    return id < config->targets.count ? &config->targets.items[id] : NULL;
}

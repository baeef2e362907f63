#include "config/config.h"

#include <inttypes.h>
#include <unistd.h>

#include "config/http_keys.h"
#include "config/symbols.h"
#include "core/labels.h"
#include "core/scanner.h"
#include "core/text.h"

#define DEFAULT_CPU_DURATION_MS (10 * SECOND_MS)
#define SHORTEST_INTERVAL_MS 100

const char *const pprof_profile_names[PROFILE_COUNT] = {"cpu",   "heap",   "goroutine", "mutex",
                                                        "block", "growth", "contention"};

void config_init(struct config *config)
{
    *config = (struct config){
        .database = DEFAULT_DATABASE,
        .policy = STORAGE_POLICY_DEFAULT,
        .symbols = SYMBOL_SETTINGS_DEFAULT,
        .push = {.max_request_bytes = 16 * MIB, .max_bytes_per_second = 16 * MIB, .max_series = 10000},
    };
}

bool config_complete(struct config *config, struct error *err)
{
    if (!config->cert_file != !config->key_file)
        return error_set(err, ERROR_INPUT, "http: cert_file and key_file go together");
    if (config->push.is_enabled && !config_serves(config))
        return error_set(err, ERROR_INPUT, "push: it needs an address in listen, which is off");
    if (!config->symbols.cache_path)
        config->symbols.cache_path = arena_printf(&config->arena, "%s.symbols", config->database);
    return symbol_settings_complete(&config->symbols, true, &config->arena, err);
}

void config_release(struct config *config)
{
    arena_release(&config->arena);
}

const char *config_host_name(struct arena *arena)
{
    char name[256] = "localhost";

    gethostname(name, sizeof name - 1);
    return arena_printf(arena, "%s", name);
}

static const char *endpoint_name(enum pprof_profile profile)
{
    return profile == PROFILE_CPU ? "profile" : pprof_profile_names[profile];
}

static bool complete_cpu_duration(struct target_config *target, struct error *err)
{
    int64_t whole_interval_ms = MAX(target->interval_ms / SECOND_MS, 1) * SECOND_MS;

    if (!target->cpu_duration_ms)
        target->cpu_duration_ms = MIN(DEFAULT_CPU_DURATION_MS, whole_interval_ms);
    if (target->cpu_duration_ms % SECOND_MS)
        return error_set(err, ERROR_INPUT, "cpu_duration: pprof endpoints take whole seconds");
    if (target->cpu_duration_ms > whole_interval_ms)
        return error_set(err, ERROR_INPUT, "cpu_duration: %s is more than the interval of %s",
                         duration_label(target->cpu_duration_ms).text, duration_label(target->interval_ms).text);
    return true;
}

/* What "seconds=N" in the query of `path` says, or 0. */
static int64_t stated_duration_ms(const char *path)
{
    struct bytes query = bytes_of(path ? path : "");
    int64_t seconds;

    for (scan_until(&query, '?'); query.size; scan_until(&query, '&'))
        if (scan_literal(&query, "seconds=") && scan_decimal(&query, &seconds))
            return MIN(seconds, DAY_MS) * SECOND_MS;
    return 0;
}

/* `base` ends in a slash. */
static bool complete_profile(struct target_config *target, enum pprof_profile profile, const struct url *url,
                             const char *base, struct arena *arena, struct error *err)
{
    const char *given = target->paths[profile] ? target->paths[profile] : endpoint_name(profile);
    const char *path = arena_printf(arena, "%s%.*s", *given == '/' ? "" : base, (int)strcspn(given, "?"), given);
    const char *query = strchr(given, '?') ? strchr(given, '?') + 1 : NULL;
    int64_t *duration_ms = &target->durations_ms[profile];

    *duration_ms = stated_duration_ms(given);
    if (profile == PROFILE_CPU && !*duration_ms) {
        *duration_ms = target->cpu_duration_ms;
        query =
            arena_printf(arena, "%s%sseconds=%" PRId64, query ? query : "", query ? "&" : "", *duration_ms / SECOND_MS);
    }
    if (profile == PROFILE_CPU && *duration_ms != target->cpu_duration_ms)
        return error_set(err, ERROR_INPUT, "paths: cpu: its seconds differ from cpu_duration; give only one of them");
    if (*duration_ms > MAX(target->interval_ms, SECOND_MS))
        return error_set(err, ERROR_INPUT, "paths: %s: its seconds are more than the interval",
                         pprof_profile_names[profile]);
    target->profile_urls[profile] = url_derive(url, path, query, arena);
    if (!target->symbols && !target->symbol_endpoint.url)
        target->symbol_endpoint = symbol_endpoint_beside(url, path, arena);
    return true;
}

bool config_check_profiles(struct string_list names, struct error *err)
{
    for (size_t i = 0; i < names.count; i++)
        if (!string_list_has((struct string_list){(const char **)pprof_profile_names, PROFILE_COUNT}, names.items[i]))
            return error_set(err, ERROR_INPUT,
                             "\"%s\" is not one of cpu, heap, goroutine, mutex, block, growth and contention (heap "
                             "also gives alloc)",
                             names.items[i]);
    return true;
}

static bool complete_pprof(struct target_config *target, const struct url *url, struct arena *arena, struct error *err)
{
    static const char *default_profiles[] = {"cpu", "heap", "goroutine"};
    const char *base = strcmp(url->path, "/") == 0
                           ? "/debug/pprof/"
                           : arena_printf(arena, "%s%s", url->path, text_ends_with(url->path, "/") ? "" : "/");
    bool is_native = strcmp(base, "/pprof/") == 0; /* Where gperftools has them. */
    bool lists_profiles = target->profiles.count;

    if (target->threads || target->extra_events.count)
        return error_set(err, ERROR_INPUT, "threads and extra_events are for jfr targets");
    if (!target->cpu_duration_ms)
        target->cpu_duration_ms = stated_duration_ms(target->paths[PROFILE_CPU]);
    if (!complete_cpu_duration(target, err))
        return false;
    if (!lists_profiles)
        target->profiles = (struct string_list){default_profiles, COUNT_OF(default_profiles) - is_native};
    for (enum pprof_profile profile = 0; profile < PROFILE_COUNT; profile++) {
        bool is_scraped = string_list_has(target->profiles, pprof_profile_names[profile]) ||
                          (!lists_profiles && target->paths[profile]);
        if (text_ends_with(base, arena_printf(arena, "/pprof/%s/", endpoint_name(profile))))
            return error_set(err, ERROR_INPUT, "pprof: the URL names one profile; end it at /pprof/");
        if (is_scraped && !complete_profile(target, profile, url, base, arena, err))
            return false;
    }
    if (target->symbols && strcmp(target->symbols, "off") != 0 &&
        !symbol_endpoint_parse(target->symbols, arena, &target->symbol_endpoint, err))
        return error_wrap(err, "symbols");
    struct url endpoint;
    target->symbol_endpoint.is_on_target = target->symbol_endpoint.url &&
                                           url_parse(target->symbol_endpoint.url, arena, &endpoint, err) &&
                                           strcmp(endpoint.host_and_port, url->host_and_port) == 0;
    if (!target->timeout_ms)
        target->timeout_ms = MIN(MAX(target->interval_ms, 5 * SECOND_MS), 10 * SECOND_MS);
    if (!target->max_response_bytes)
        target->max_response_bytes = 32 * MIB;
    return true;
}

static bool complete_jfr(struct target_config *target, const struct url *url, struct error *err)
{
    bool has_paths = false;

    for (size_t i = 0; i < PROFILE_COUNT; i++)
        has_paths |= target->paths[i] != NULL;
    if (target->profiles.count || target->sample_labels.count || target->cpu_duration_ms || target->symbols ||
        has_paths)
        return error_set(err, ERROR_INPUT,
                         "profiles, paths, symbols, cpu_duration and sample_labels are for pprof targets");
    target->jfr_url = url->whole;
    if (!target->timeout_ms)
        target->timeout_ms = MIN(MAX(4 * target->interval_ms, 5 * SECOND_MS), MINUTE_MS);
    if (!target->max_response_bytes)
        target->max_response_bytes = 512 * MIB;
    return true;
}

static bool complete_target(struct target_config *target, struct arena *arena, struct error *err)
{
    const char *address = target->pprof ? target->pprof : target->jfr;
    struct url url = {.path = "/"};

    if (target->pprof && bytes_start_with(bytes_of(address), "unix:")) {
        target->http.unix_socket =
            address + strlen(bytes_start_with(bytes_of(address), "unix://") ? "unix://" : "unix:");
        address = "localhost";
    }
    if (!address || (target->pprof && target->jfr))
        return error_set(err, ERROR_INPUT, "a target needs either pprof: URL or jfr: PATH");
    if (!target->origin.service)
        return error_set(err, ERROR_INPUT, "a target needs service: NAME");
    if (!target->interval_ms)
        target->interval_ms = DEFAULT_INTERVAL_MS;
    if (target->interval_ms < SHORTEST_INTERVAL_MS || target->interval_ms > HOUR_MS)
        return error_set(err, ERROR_INPUT, "interval: it must be from 100ms to 1h");
    if ((target->pprof || url_is_one(address)) && !url_parse(address, arena, &url, err))
        return error_wrap(err, "%s", target->pprof ? "pprof" : "jfr");

    target->source = url.shown ? url.shown : address;
    if (target->http.unix_socket)
        target->source = arena_printf(arena, "unix:%s%s", target->http.unix_socket, url.path + !url.path[1]);
    if (!http_settings_check(&target->http, err))
        return false;
    target->has_own_instance = target->origin.instance;
    if (!target->origin.instance)
        target->origin.instance =
            url.host_and_port && !target->http.unix_socket ? url.host_and_port : config_host_name(arena);
    if (!target->origin.labels)
        target->origin.labels = LABELS_NONE;
    return target->pprof ? complete_pprof(target, &url, arena, err) : complete_jfr(target, &url, err);
}

bool config_add_target(struct config *config, struct target_config target, struct error *err)
{
    if (config->targets.count == CONFIG_MAX_TARGETS)
        return error_set(err, ERROR_INPUT, "there are more than %d targets", CONFIG_MAX_TARGETS);
    if (!complete_target(&target, &config->arena, err))
        return false;
    uint64_t identity = target_identity(&target);
    if (config_find_target(config, identity))
        return config->passes_over_repeats || error_set(err, ERROR_INPUT,
                                                        "service %s has the target %s twice, which would count it "
                                                        "twice; remove one, or give it another service",
                                                        target.origin.service, target.source);
    (void)table_intern(&config->arena, &config->identities, &identity);
    array_add(&config->arena, &config->targets, target);
    return arena_check(&config->arena, err);
}

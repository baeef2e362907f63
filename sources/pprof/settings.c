/* sources/pprof/settings.c: validates a pprof target, and works out the URL of each profile and of its symbol endpoint.
 *
 * It also rewrites the keys in a canonical form. So a reload that only spells them differently leaves the fingerprint
 * as it is, and the target keeps running. */
#include "sources/pprof/settings.h"

#include <inttypes.h>

#include "core/scanner.h"
#include "core/text.h"
#include "sources/target.h"

#define DEFAULT_CPU_DURATION_MS (10 * SECOND_MS)

const char *const pprof_profile_names[PROFILE_COUNT] = {"cpu",   "heap",   "goroutine", "mutex",
                                                        "block", "growth", "contention"};

/* These are godeltaprof's endpoints. Their names are also short for a profile with that path. */
static const char *godeltaprof_names[PROFILE_COUNT] = {
    [PROFILE_HEAP] = "delta_heap", [PROFILE_MUTEX] = "delta_mutex", [PROFILE_BLOCK] = "delta_block"};

static bool is_godeltaprof(const char *name)
{
    for (size_t i = 0; i < PROFILE_COUNT; i++)
        if (godeltaprof_names[i] && strcmp(name, godeltaprof_names[i]) == 0)
            return true;
    return false;
}

bool pprof_check_profiles(struct string_list names, struct error *err)
{
    for (size_t i = 0; i < names.count; i++)
        if (!string_list_has((struct string_list){(const char **)pprof_profile_names, PROFILE_COUNT}, names.items[i]) &&
            !is_godeltaprof(names.items[i]))
            return error_set(err, ERROR_INPUT,
                             "\"%s\" is not one of cpu, heap, goroutine, mutex, block, growth and contention (heap "
                             "also gives alloc), or delta_heap, delta_mutex and delta_block",
                             names.items[i]);
    return true;
}

bool pprof_check_profiles_key(const void *field, struct error *err)
{
    return pprof_check_profiles(*(const struct string_list *)field, err);
}

static bool check_deltas_key(const void *field, struct error *err)
{
    static const char *with_counters[] = {"heap", "mutex", "block", "contention"};
    const struct string_list *names = field;

    for (size_t i = 0; i < names->count; i++)
        if (!string_list_has((struct string_list){with_counters, COUNT_OF(with_counters)}, names->items[i]))
            return error_set(err, ERROR_INPUT, "\"%s\" is not one of heap, mutex, block and contention",
                             names->items[i]);
    return true;
}

#define PATH_OF(profile) ((profile) * sizeof(const char *))
static const struct key path_keys[] = {
    {"cpu", KEY_TEXT, PATH_OF(PROFILE_CPU)},
    {"heap", KEY_TEXT, PATH_OF(PROFILE_HEAP)},
    {"goroutine", KEY_TEXT, PATH_OF(PROFILE_GOROUTINE)},
    {"mutex", KEY_TEXT, PATH_OF(PROFILE_MUTEX)},
    {"block", KEY_TEXT, PATH_OF(PROFILE_BLOCK)},
    {"growth", KEY_TEXT, PATH_OF(PROFILE_GROWTH)},
    {"contention", KEY_TEXT, PATH_OF(PROFILE_CONTENTION)},
    {0},
};

#define AT(member) offsetof(struct target_config, pprof.member)
const struct key pprof_keys[] = {
    {"pprof", KEY_TEXT, AT(address)},
    {"profiles", KEY_LIST, AT(profiles), 1, PROFILE_COUNT, .check = pprof_check_profiles_key},
    {"paths", KEY_SECTION, AT(paths), .keys = path_keys},
    {"deltas", KEY_LIST, AT(deltas), 0, PROFILE_COUNT, .check = check_deltas_key},
    {"symbols", KEY_TEXT, AT(symbols)},
    {"cpu_duration", KEY_DURATION, AT(cpu_duration_ms)},
    {"sample_labels", KEY_LABEL_NAMES, AT(sample_labels), 0, SAMPLE_LABELS_MAX_COUNT},
    {0},
};

/* The last part of a profile's usual URL. */
static const char *endpoint_name(enum pprof_profile profile)
{
    return profile == PROFILE_CPU ? "profile" : pprof_profile_names[profile];
}

static bool complete_cpu_duration(struct target_config *target, struct error *err)
{
    int64_t whole_interval_ms = MAX(target->interval_ms / SECOND_MS, 1) * SECOND_MS;

    if (!target->pprof.cpu_duration_ms)
        target->pprof.cpu_duration_ms = MIN(DEFAULT_CPU_DURATION_MS, whole_interval_ms);
    if (target->pprof.cpu_duration_ms % SECOND_MS)
        return error_set(err, ERROR_INPUT, "cpu_duration: pprof endpoints take whole seconds");
    if (target->pprof.cpu_duration_ms > whole_interval_ms)
        return error_set(err, ERROR_INPUT, "cpu_duration: %s is more than the interval of %s",
                         duration_label(target->pprof.cpu_duration_ms).text, duration_label(target->interval_ms).text);
    return true;
}

/* The duration that "seconds=N" in the query of `path` asks for, or 0 if it has none. `path` may be NULL. */
static int64_t stated_duration_ms(const char *path)
{
    struct bytes query = bytes_of(path ? path : "");
    int64_t seconds;

    for (scan_until(&query, '?'); query.size; scan_until(&query, '&'))
        if (scan_literal(&query, "seconds=") && scan_decimal(&query, &seconds))
            return MIN(seconds, DAY_MS) * SECOND_MS; /* The bound only prevents an overflow. */
    return 0;
}

/* Works out the URL and the duration of one profile. `base` is the path above the profiles, and ends in a slash. */
static bool complete_profile(struct target_config *target, enum pprof_profile profile, const struct url *url,
                             const char *base, struct arena *arena, struct error *err)
{
    const char *given = target->pprof.paths[profile] ? target->pprof.paths[profile] : endpoint_name(profile);
    const char *path = arena_printf(arena, "%s%.*s", *given == '/' ? "" : base, (int)strcspn(given, "?"), given);
    const char *query = strchr(given, '?') ? strchr(given, '?') + 1 : NULL;
    int64_t *duration_ms = &target->pprof.durations_ms[profile];

    *duration_ms = stated_duration_ms(given);
    if (profile == PROFILE_CPU && !*duration_ms) {
        *duration_ms = target->pprof.cpu_duration_ms;
        query =
            arena_printf(arena, "%s%sseconds=%" PRId64, query ? query : "", query ? "&" : "", *duration_ms / SECOND_MS);
    }
    if (profile == PROFILE_CPU && *duration_ms != target->pprof.cpu_duration_ms)
        return error_set(err, ERROR_INPUT, "paths: cpu: its seconds differ from cpu_duration; give only one of them");
    if (*duration_ms > MAX(target->interval_ms, SECOND_MS))
        return error_set(err, ERROR_INPUT, "paths: %s: its seconds are more than the interval",
                         pprof_profile_names[profile]);
    target->pprof.serves_deltas[profile] |=
        string_list_has(target->pprof.deltas, pprof_profile_names[profile]) || is_godeltaprof(text_base_name(path));
    target->pprof.urls[profile] = url_derive(url, path, query, arena);
    if (!target->pprof.symbols && !target->pprof.symbol_endpoint.url)
        target->pprof.symbol_endpoint = symbol_endpoint_beside(url, path, arena);
    return true;
}

/* The address "unix:PATH" is short for a server on localhost with the key unix_socket. */
static bool parse_address(struct target_config *target, struct arena *arena, struct url *url, struct error *err)
{
    const char *address = target->pprof.address;

    if (bytes_start_with(bytes_of(address), "unix:")) {
        target->http.unix_socket =
            address + strlen(bytes_start_with(bytes_of(address), "unix://") ? "unix://" : "unix:");
        address = "localhost";
    }
    if (!url_parse(address, arena, url, err))
        return error_wrap(err, "pprof");
    target->pprof.address = url->whole;
    target_set_url(target, url, arena);
    return true;
}

/* Decides which profiles are scraped, and from which URLs. */
static bool complete_profiles(struct target_config *target, const struct url *url, struct arena *arena,
                              struct error *err)
{
    struct pprof_settings *settings = &target->pprof;
    const char *base = strcmp(url->path, "/") == 0
                           ? "/debug/pprof/"
                           : arena_printf(arena, "%s%s", url->path, text_ends_with(url->path, "/") ? "" : "/");
    bool is_native = strcmp(base, "/pprof/") == 0; /* That is where gperftools has them, and it has no goroutines. */
    struct string_list listed = settings->profiles;

    settings->profiles = (struct string_list){arena_array(arena, PROFILE_COUNT, sizeof(const char *))};
    if (!settings->profiles.items)
        return arena_error(arena, err);
    for (enum pprof_profile profile = 0; profile < PROFILE_COUNT; profile++) {
        const char *name = pprof_profile_names[profile];
        bool is_default =
            profile == PROFILE_CPU || profile == PROFILE_HEAP || (profile == PROFILE_GOROUTINE && !is_native);
        bool is_listed_as_delta = godeltaprof_names[profile] && string_list_has(listed, godeltaprof_names[profile]);
        if (is_listed_as_delta && !settings->paths[profile])
            settings->paths[profile] = godeltaprof_names[profile];
        settings->serves_deltas[profile] = is_listed_as_delta;
        bool is_scraped =
            listed.count ? is_listed_as_delta || string_list_has(listed, name) : is_default || settings->paths[profile];
        if (text_ends_with(base, arena_printf(arena, "/pprof/%s/", endpoint_name(profile))))
            return error_set(err, ERROR_INPUT, "pprof: the URL names one profile; end it at /pprof/");
        if (!is_scraped)
            continue;
        settings->profiles.items[settings->profiles.count++] = name;
        if (!complete_profile(target, profile, url, base, arena, err))
            return false;
    }
    return true;
}

/* With no `symbols` key, complete_profile() has guessed the endpoint already. */
static bool complete_symbol_endpoint(struct pprof_settings *settings, const struct url *url, struct arena *arena,
                                     struct error *err)
{
    struct symbol_endpoint *endpoint = &settings->symbol_endpoint;
    struct url endpoint_url;

    if (settings->symbols && strcmp(settings->symbols, "off") != 0 &&
        !symbol_endpoint_parse(settings->symbols, arena, endpoint, err))
        return error_wrap(err, "symbols");
    endpoint->is_on_target = endpoint->url && url_parse(endpoint->url, arena, &endpoint_url, err) &&
                             strcmp(endpoint_url.host_and_port, url->host_and_port) == 0;
    return true;
}

/* Replaces keys with what they have led to, so that a default that is spelt out, or a key that has no effect, does not
 * change the fingerprint. To restart the target would cost its baselines. */
static void canonicalize(struct pprof_settings *settings, struct arena *arena)
{
    ARRAY(const char *) deltas = {0};

    for (size_t profile = 0; profile < PROFILE_COUNT; profile++)
        if (settings->serves_deltas[profile])
            array_add(arena, &deltas, pprof_profile_names[profile]);
    memcpy(settings->paths, settings->urls, sizeof settings->paths);
    settings->deltas = (struct string_list){deltas.items, deltas.count};
    settings->symbols = settings->symbol_endpoint.url;
    settings->cpu_duration_ms = settings->durations_ms[PROFILE_CPU];
}

bool pprof_validate(struct target_config *target, struct arena *arena, struct error *err)
{
    struct url url;

    if (!target->pprof.cpu_duration_ms)
        target->pprof.cpu_duration_ms = stated_duration_ms(target->pprof.paths[PROFILE_CPU]);
    if (!target->timeout_ms)
        target->timeout_ms = MIN(MAX(target->interval_ms, 5 * SECOND_MS), 10 * SECOND_MS);
    if (!target->max_response_bytes)
        target->max_response_bytes = 32 * MIB;
    if (!parse_address(target, arena, &url, err) || !complete_cpu_duration(target, err) ||
        !complete_profiles(target, &url, arena, err) || !complete_symbol_endpoint(&target->pprof, &url, arena, err))
        return false;
    canonicalize(&target->pprof, arena);
    return arena_check(arena, err);
}

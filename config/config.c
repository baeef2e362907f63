#include "config/config.h"

#include <inttypes.h>
#include <unistd.h>

#include "config/url.h"
#include "core/labels.h"
#include "core/text.h"

#define DEFAULT_CPU_DURATION_MS (10 * SECOND_MS)
#define SHORTEST_INTERVAL_MS 100

const char *const pprof_profile_names[PROFILE_COUNT] = {"cpu", "heap", "goroutine", "mutex", "block"};

void config_init(struct config *config)
{
    *config = (struct config){.database = DEFAULT_DATABASE, .memory_limit_bytes = 256 * MIB};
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

static bool complete_pprof(struct target_config *target, const struct url *url, struct arena *arena, struct error *err)
{
    static const char *default_profiles[] = {"cpu", "heap", "goroutine"};
    const char *base = strcmp(url->path, "/") == 0 ? "/debug/pprof/" : url->path;

    if (target->threads || target->extra_events.count)
        return error_set(err, ERROR_INPUT, "threads and extra_events are for jfr targets");
    if (!complete_cpu_duration(target, err))
        return false;
    if (!target->profiles.count)
        target->profiles = (struct string_list){default_profiles, COUNT_OF(default_profiles)};
    for (enum pprof_profile profile = 0; profile < PROFILE_COUNT; profile++) {
        if (text_ends_with(base, arena_printf(arena, "/pprof/%s", endpoint_name(profile))))
            return error_set(err, ERROR_INPUT, "pprof: the URL names one profile; end it at /pprof/");
        if (!string_list_has(target->profiles, pprof_profile_names[profile]))
            continue;
        const char *path =
            arena_printf(arena, "%s%s%s", base, text_ends_with(base, "/") ? "" : "/", endpoint_name(profile));
        const char *seconds = arena_printf(arena, "seconds=%" PRId64, target->cpu_duration_ms / SECOND_MS);
        target->profile_urls[profile] = url_derive(url, path, profile == PROFILE_CPU ? seconds : NULL, arena);
    }
    if (!target->timeout_ms)
        target->timeout_ms = MIN(MAX(target->interval_ms, 5 * SECOND_MS), 10 * SECOND_MS);
    if (!target->max_response_bytes)
        target->max_response_bytes = 32 * MIB;
    return true;
}

static bool complete_jfr(struct target_config *target, const struct url *url, struct error *err)
{
    if (target->profiles.count || target->sample_labels.count || target->cpu_duration_ms)
        return error_set(err, ERROR_INPUT, "profiles, cpu_duration and sample_labels are for pprof targets");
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
    struct url url = {0};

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
    if (!target->origin.instance)
        target->origin.instance = url.host_and_port ? url.host_and_port : config_host_name(arena);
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
    for (size_t i = 0; i < config->targets.count; i++) {
        const struct target_config *other = &config->targets.items[i];
        if (strcmp(other->source, target.source) == 0 && strcmp(other->origin.service, target.origin.service) == 0 &&
            strcmp(other->origin.instance, target.origin.instance) == 0)
            return error_set(err, ERROR_INPUT, "service %s has the target %s twice, which would count it twice",
                             target.origin.service, target.source);
    }
    array_add(&config->arena, &config->targets, target);
    return arena_check(&config->arena, err);
}

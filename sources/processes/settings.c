/* sources/processes/settings.c: the section has its own keys, and a target's keys that are not about its address. */
#include "sources/processes/settings.h"

#include "core/attributes.h"
#include "sources/processes/rules.h"

#define MAX_RULES 1000
#define SHORTEST_REFRESH_MS 100

static bool check_rules_key(const void *field, struct error *err)
{
    return rules_check(*(const struct string_list *)field, err);
}

static bool check_refresh_key(const void *field, struct error *err)
{
    int64_t refresh_ms = *(const int64_t *)field;

    return (refresh_ms >= SHORTEST_REFRESH_MS && refresh_ms <= HOUR_MS) ||
           error_set(err, ERROR_INPUT, "it must be from 100ms to 1h");
}

#define AT(member) offsetof(struct discover_settings, member)
const struct key discover_keys[] = {
    {"enabled", KEY_BOOLEAN, AT(is_enabled)},
    {"attach", KEY_BOOLEAN, AT(attaches)},
    {"include", KEY_LIST, AT(include), 0, MAX_RULES, .check = check_rules_key},
    {"exclude", KEY_LIST, AT(exclude), 0, MAX_RULES, .check = check_rules_key},
    {"refresh_interval", KEY_DURATION, AT(refresh_ms), .check = check_refresh_key},
    {"labels", KEY_LABELS, AT(pattern.origin.labels)},
    {"interval", KEY_DURATION, AT(pattern.interval_ms)},
    {"timeout", KEY_DURATION, AT(pattern.timeout_ms)},
    {"max_response_size", KEY_SIZE, AT(pattern.max_response_bytes), KIB},
    {"max_stack_depth", KEY_INTEGER, AT(pattern.max_stack_depth), 1, STACK_MAX_DEPTH},
    {"attributes", KEY_ATTRIBUTE_KEYS, AT(pattern.attributes), 0, ATTRIBUTES_MAX_REQUESTED},
    {"threads", KEY_BOOLEAN, AT(pattern.jfr.threads)},
    {"extra_events", KEY_LIST, AT(pattern.jfr.extra_events), 0, EXTRA_EVENTS_MAX_COUNT},
    {"profiles", KEY_LIST, AT(pattern.pprof.profiles), 1, PROFILE_COUNT, .check = pprof_check_profiles_key},
    {"cpu_duration", KEY_DURATION, AT(pattern.pprof.cpu_duration_ms)},
    {"sample_labels", KEY_LABEL_NAMES, AT(pattern.pprof.sample_labels), 0, SAMPLE_LABELS_MAX_COUNT},
    {0},
};

struct target_config discover_pattern_for(const struct discover_settings *settings, enum runtime runtime)
{
    struct target_config target = settings->pattern;

    if (runtime == RUNTIME_JVM) {
        target.pprof = (struct pprof_settings){0};
    } else {
        target.jfr = (struct jfr_settings){0};
        target.pprof.symbols = "off"; /* Go's profiles come with their names. */
    }
    return target;
}

/* Whatever can be wrong for a JVM is also wrong for a Go service, so one trial is enough. */
bool discover_settings_check(const struct discover_settings *settings, struct error *err)
{
    struct target_config trial = discover_pattern_for(settings, RUNTIME_GO);

    return !settings->is_enabled || target_check_pattern(trial, err);
}

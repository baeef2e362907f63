#include "sources/check.h"

#include <inttypes.h>
#include <stdarg.h>
#include <unistd.h>

#include "cli/commands.h"
#include "core/text.h"
#include "remote/url.h"

void check_say(const char *format, ...)
{
    char line[2048];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    text_print(stdout, line, 0);
    putchar('\n');
    fflush(stdout);
}

bool check_say_events(const char *name, const struct profile *profile)
{
    int64_t *counts = arena_array(profile->arena, profile->series.count, sizeof *counts);
    char list[512] = "";
    bool has_time = false;

    for (size_t i = 0; counts && i < profile->samples.count; i++) {
        int64_t *count = &counts[profile->windows.items[profile->samples.items[i].window].series];
        *count = add_saturating(*count, profile->samples.items[i].count);
    }
    for (size_t i = 0; counts && i < profile->series.count; i++) {
        const char *event = profile_string(profile, profile->series.items[i].event);
        has_time |= counts[i] && event_is_sampled_time(event);
        if (counts[i])
            text_join(list, sizeof list, ", ", arena_printf(profile->arena, "%s (%" PRId64 ")", event, counts[i]));
    }
    check_say("%s: ok, with %s%s", name, *list ? "samples of " : "no samples", list);
    return has_time;
}

/* A URL with no scheme has a port where a path would have a folder. */
static bool is_url(const char *text)
{
    return url_is_one(text) || (text[strcspn(text, ":/")] == ':' && access(text, F_OK) != 0);
}

static bool add_given_target(struct config *config, const struct arguments *arguments, struct error *err)
{
    const char *given = arguments->files.items[0];
    struct target_config target = {.origin.service = DEFAULT_SERVICE};
    bool is_pprof = is_url(given) && !strstr(given, ".jfr");

    *(is_pprof ? &target.pprof : &target.jfr) = given;
    if (is_pprof && arguments->cpu_duration && !duration_parse(arguments->cpu_duration, &target.cpu_duration_ms, err))
        return option_error("--cpu-duration", err);
    target.interval_ms = MAX(target.cpu_duration_ms, DEFAULT_INTERVAL_MS);
    return config_add_target(config, target, err) || option_error("the target", err);
}

enum exit_status check_main(struct arguments *arguments, struct error *err)
{
    struct config config;
    size_t tried = 0, working = 0;

    if (arguments->files.count != 1)
        return exit_status_of(error_set(err, ERROR_USAGE, "name one URL or path, or with --config one service"), err);
    config_init(&config);
    bool ok =
        arguments->config ? load_config(&config, arguments->config, err) : add_given_target(&config, arguments, err);
    for (size_t i = 0; ok && i < config.targets.count; i++) {
        const struct target_config *target = &config.targets.items[i];
        if (arguments->config && strcmp(target->origin.service, arguments->files.items[0]) != 0)
            continue;
        check_say("%sTrying %s", tried++ ? "And now: " : "", target->source);
        working += target->pprof || target->jfr_url ? check_url(target) : check_path(target);
    }
    config_release(&config);
    if (ok && !tried)
        error_set(err, ERROR_INPUT, "%s has no target of the service \"%s\"", arguments->config,
                  arguments->files.items[0]);
    else if (ok && working < tried)
        error_set(err, ERROR_INPUT, "the target cannot be collected as it is");
    return exit_status_of(ok && tried && working == tried, err);
}

/* cli/check.c: `stackwell check`, which tries a target once and says what to do if it does not work. The target is a
 * URL or a path, or with --config each target of one service. The `check` function of its source type does the work.
 * A pid is tried as the target that discovery would make of it. */
#include "sources/check.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "cli/commands.h"
#include "sources/processes/survey.h"
#include "sources/source.h"

/* Text such as "host:6060" is a URL too: it has a colon before any slash, and no file has that name. */
static bool is_url(const char *text)
{
    return url_has_scheme(text) || (text[strcspn(text, ":/")] == ':' && access(text, F_OK) != 0);
}

/* Applies --cpu-duration, unless that is NULL. The interval is raised to match, because validation refuses a CPU
 * profile that is longer than the interval. */
static bool set_durations(struct target_config *target, const char *cpu_duration, struct error *err)
{
    if (cpu_duration && !duration_parse(cpu_duration, &target->pprof.cpu_duration_ms, err))
        return option_error("--cpu-duration", err);
    target->interval_ms = MAX(target->pprof.cpu_duration_ms, DEFAULT_INTERVAL_MS);
    return true;
}

/* A URL is taken for a pprof target unless it has ".jfr" in it. A path is always a JFR target. */
static bool add_given_target(struct config *config, const struct arguments *arguments, struct error *err)
{
    const char *given = arguments->files.items[0];
    struct target_config target = {.origin.service = DEFAULT_SERVICE};
    bool is_pprof = is_url(given) && !strstr(given, ".jfr");

    if (is_pprof)
        target.pprof.address = given;
    else
        target.jfr.address = given;
    if (!set_durations(&target, is_pprof ? arguments->cpu_duration : NULL, err))
        return false;
    return target_list_add(&config->targets, target, err) || option_error("the target", err);
}

static bool check_process(struct config *config, struct arguments *arguments, int64_t pid, struct error *err)
{
    struct survey survey;

    if (!set_durations(&config->discover.pattern, arguments->cpu_duration, err))
        return false;
    if (!survey_make(&survey, pid, &config->discover, &config->targets, &arguments->arena, err))
        return err->system_code == ESRCH ? error_set(err, ERROR_INPUT, "there is no process %" PRId64, pid)
                                         : error_wrap(err, "process %" PRId64, pid);
    return survey_check(&survey.candidates[0], &config->discover) ||
           error_set(err, ERROR_INPUT, "the process cannot be collected as it is");
}

static bool has_service(const struct config *config, const char *service)
{
    for (size_t i = 0; i < config->targets.all.count; i++)
        if (strcmp(config->targets.all.items[i].origin.service, service) == 0)
            return true;
    return false;
}

static bool check_targets(const struct config *config, const struct arguments *arguments, struct error *err)
{
    size_t tried = 0, working = 0;

    for (size_t i = 0; i < config->targets.all.count; i++) {
        const struct target_config *target = &config->targets.all.items[i];
        if (arguments->config && strcmp(target->origin.service, arguments->files.items[0]) != 0)
            continue;
        check_say("%sTrying %s", tried ? "And now: " : "", target->source);
        tried++;
        if (target->type->check(target))
            working++;
    }
    if (!tried)
        return error_set(err, ERROR_INPUT, "%s has no target of the service \"%s\"", arguments->config,
                         arguments->files.items[0]);
    return working == tried || error_set(err, ERROR_INPUT, "the target cannot be collected as it is");
}

/* A number is a pid, unless a file, or with --config a service, has that name. */
static bool check(struct config *config, struct arguments *arguments, struct error *err)
{
    const char *given = arguments->files.items[0];

    if (arguments->config && !config_read_file(config, arguments->config, err))
        return false;
    if (pid_of(given) && (arguments->config ? !has_service(config, given) : access(given, F_OK) != 0))
        return check_process(config, arguments, pid_of(given), err);
    return (arguments->config || add_given_target(config, arguments, err)) && check_targets(config, arguments, err);
}

enum exit_status check_main(struct arguments *arguments, struct error *err)
{
    if (arguments->files.count != 1)
        return exit_status_of(error_set(err, ERROR_USAGE, "name one pid, URL or path, or with --config one service"),
                              err);
    struct config *config = config_new(NULL, err);
    bool ok = config && check(config, arguments, err);

    config_unref(config);
    return exit_status_of(ok, err);
}

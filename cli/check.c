/* cli/check.c: `stackwell check`, which tries a target once and says what to do if it does not work. The target is a
 * URL or a path, or with --config each target of one service. The `check` function of its source type does the work. */
#include "sources/check.h"

#include <unistd.h>

#include "cli/commands.h"
#include "sources/source.h"

/* Text such as "host:6060" is a URL too: it has a colon before any slash, and no file has that name. */
static bool is_url(const char *text)
{
    return url_has_scheme(text) || (text[strcspn(text, ":/")] == ':' && access(text, F_OK) != 0);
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
    if (is_pprof && arguments->cpu_duration &&
        !duration_parse(arguments->cpu_duration, &target.pprof.cpu_duration_ms, err))
        return option_error("--cpu-duration", err);
    /* Validation refuses a CPU profile that is longer than the interval. */
    target.interval_ms = MAX(target.pprof.cpu_duration_ms, DEFAULT_INTERVAL_MS);
    return target_list_add(&config->targets, target, err) || option_error("the target", err);
}

enum exit_status check_main(struct arguments *arguments, struct error *err)
{
    size_t tried = 0, working = 0;

    if (arguments->files.count != 1)
        return exit_status_of(error_set(err, ERROR_USAGE, "name one URL or path, or with --config one service"), err);
    struct config *config = config_new(NULL, err);
    if (!config)
        return EXIT_FAILED;
    bool ok =
        arguments->config ? config_read_file(config, arguments->config, err) : add_given_target(config, arguments, err);
    for (size_t i = 0; ok && i < config->targets.all.count; i++) {
        const struct target_config *target = &config->targets.all.items[i];
        if (arguments->config && strcmp(target->origin.service, arguments->files.items[0]) != 0)
            continue;
        check_say("%sTrying %s", tried ? "And now: " : "", target->source);
        tried++;
        if (target->type->check(target))
            working++;
    }
    config_unref(config);
    if (ok && !tried)
        error_set(err, ERROR_INPUT, "%s has no target of the service \"%s\"", arguments->config,
                  arguments->files.items[0]);
    else if (ok && working < tried)
        error_set(err, ERROR_INPUT, "the target cannot be collected as it is");
    return exit_status_of(ok && tried && working == tried, err);
}

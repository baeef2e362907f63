/* cli/run.c: `stackwell run`, which starts the daemon. This file only builds the configuration: it reads the file, adds
 * the targets that flags give, and lets the other flags override the file. The daemon calls configure() again at each
 * reload, so the flags keep their effect. */
#include "cli/commands.h"
#include "cli/symbol_options.h"
#include "core/labels.h"
#include "core/log.h"
#include "daemon/daemon.h"

/* A mistake in a target that flags have given is a usage error, and gets that exit status. */
static bool add_flag_target(struct config *config, struct target_config target, struct error *err)
{
    if (target_list_add(&config->targets, target, err))
        return true;
    err->kind = ERROR_USAGE;
    return false;
}

/* With --discover, the flags that say how to collect also apply to what is discovered. */
static bool apply_discover_flags(struct discover_settings *settings, const struct arguments *arguments,
                                 int64_t interval_ms, struct error *err)
{
    settings->is_enabled |= arguments->discover;
    settings->attaches |= arguments->attach;
    if (arguments->attach && !settings->is_enabled)
        return error_set(err, ERROR_USAGE, "--attach is for the JVMs that --discover finds; give both");
    if (!arguments->discover)
        return true;
    settings->pattern.jfr.threads |= arguments->threads;
    if (interval_ms)
        settings->pattern.interval_ms = interval_ms;
    if (arguments->profiles.count)
        settings->pattern.pprof.profiles = arguments->profiles;
    return discover_settings_check(settings, err) || option_error("--discover", err);
}

/* Adds a target for each --pprof and each --jfr. A flag that would apply to none of them is refused, not ignored. */
static bool add_flag_targets(struct config *config, const struct arguments *arguments, struct error *err)
{
    struct target_config target = {.origin.service = arguments->service ? arguments->service : DEFAULT_SERVICE};
    bool has_pprof = arguments->pprof.count, has_jfr = arguments->jfr.count;

    if (!labels_check_name(target.origin.service, err))
        return option_error("--service", err);
    if (arguments->interval && !duration_parse(arguments->interval, &target.interval_ms, err))
        return option_error("--interval", err);
    if (arguments->interval) /* To the configuration, 0 would mean the default. */
        target.interval_ms = MAX(target.interval_ms, 1);
    if (arguments->service && !has_pprof && !has_jfr)
        return error_set(err, ERROR_USAGE, "--service is for targets given by --pprof or --jfr");
    if (arguments->interval && !has_pprof && !has_jfr && !arguments->discover)
        return error_set(err, ERROR_USAGE, "--interval is for targets given by --pprof, --jfr or --discover");
    if (!pprof_check_profiles(arguments->profiles, err))
        return option_error("--profile", err);
    if (arguments->profiles.count && !has_pprof && !arguments->discover)
        return error_set(err, ERROR_USAGE, "--profile is for targets given by --pprof or --discover");
    if (arguments->threads && !has_jfr && !arguments->discover)
        return error_set(err, ERROR_USAGE, "--threads is for targets given by --jfr or --discover");
    if (!apply_discover_flags(&config->discover, arguments, target.interval_ms, err))
        return false;
    if (arguments->symbols && arguments->pprof.count != 1)
        return error_set(err, ERROR_USAGE, "--symbols is the endpoint of one process; give it with one --pprof");
    for (size_t i = 0; i < arguments->pprof.count; i++) {
        struct target_config pprof = target;
        pprof.pprof = (struct pprof_settings){
            .address = arguments->pprof.items[i], .profiles = arguments->profiles, .symbols = arguments->symbols};
        if (!add_flag_target(config, pprof, err))
            return false;
    }
    for (size_t i = 0; i < arguments->jfr.count; i++) {
        target.jfr = (struct jfr_settings){.address = arguments->jfr.items[i], .threads = arguments->threads};
        if (!add_flag_target(config, target, err))
            return false;
    }
    return true;
}

static bool configure(struct config *config, const void *context, struct error *err)
{
    const struct arguments *arguments = context;

    if (!refuse_files(arguments, err) || (arguments->config && !config_read_file(config, arguments->config, err)) ||
        !add_flag_targets(config, arguments, err))
        return false;
    if (arguments->db)
        config->database = arguments->db;
    if (arguments->listen)
        config->server.listen = arguments->listen;
    if (arguments->token_file)
        config->server.token_file = arguments->token_file;
    config->server.allow_anonymous |= arguments->allow_anonymous;
    if (arguments->binaries.count)
        config->symbols.paths = arguments->binaries;
    if (arguments->debuginfod.count)
        config->symbols.debuginfod_urls = arguments->debuginfod;
    if (!check_binaries(arguments->binaries, err) || !config_complete(config, err))
        return false;
    /* A file with no targets is valid: it may discover them, receive pushes, or gain some at a reload. */
    if (config->targets.all.count || arguments->config || arguments->discover)
        return true;
    if (!server_is_enabled(&config->server) || !arguments->db)
        return error_set(err, ERROR_USAGE,
                         "there is nothing to collect; give --discover, --pprof URL, --jfr PATH or --config FILE, or "
                         "--db FILE alone to browse a database");
    return true;
}

enum exit_status run_main(struct arguments *arguments, struct error *err)
{
    bool only_serves = !arguments->config && !arguments->discover && !arguments->pprof.count && !arguments->jfr.count;
    struct daemon_options options = {configure, arguments, only_serves};

    return exit_status_of(daemon_run(&options, err), err);
}

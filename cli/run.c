#include "cli/commands.h"
#include "cli/symbol_options.h"
#include "core/files.h"
#include "core/labels.h"
#include "core/log.h"
#include "daemon/daemon.h"

bool load_config(struct config *config, const char *path, struct error *err)
{
    struct arena scratch = {0};
    struct bytes text;
    bool ok = file_read_all(path, CONFIG_MAX_BYTES, &scratch, &text, err) && config_parse(config, path, text, err);

    arena_release(&scratch);
    return ok;
}

static bool add_flag_targets(struct config *config, const struct arguments *arguments, struct error *err)
{
    struct target_config target = {.origin.service = arguments->service ? arguments->service : DEFAULT_SERVICE};

    if (!labels_check_name(target.origin.service, err))
        return option_error("--service", err);
    if (arguments->interval && !duration_parse(arguments->interval, &target.interval_ms, err))
        return option_error("--interval", err);
    if (arguments->interval) /* To the configuration, 0 would mean the default. */
        target.interval_ms = MAX(target.interval_ms, 1);
    if ((arguments->service || arguments->interval) && !arguments->pprof.count && !arguments->jfr.count)
        return error_set(err, ERROR_USAGE, "--service and --interval are for targets given by --pprof or --jfr");
    if (!config_check_profiles(arguments->profiles, err))
        return option_error("--profile", err);
    if (arguments->profiles.count && !arguments->pprof.count)
        return error_set(err, ERROR_USAGE, "--profile is for targets given by --pprof");
    if (arguments->threads && !arguments->jfr.count)
        return error_set(err, ERROR_USAGE, "--threads is for targets given by --jfr");
    if (arguments->symbols && arguments->pprof.count != 1)
        return error_set(err, ERROR_USAGE, "--symbols is the endpoint of one process; give it with one --pprof");
    for (size_t i = 0; i < arguments->pprof.count + arguments->jfr.count; i++) {
        target.pprof = i < arguments->pprof.count ? arguments->pprof.items[i] : NULL;
        target.symbols = target.pprof ? arguments->symbols : NULL;
        target.profiles = target.pprof ? arguments->profiles : (struct string_list){0};
        target.threads = !target.pprof && arguments->threads;
        target.jfr = target.pprof ? NULL : arguments->jfr.items[i - arguments->pprof.count];
        if (!config_add_target(config, target, err)) {
            err->kind = ERROR_USAGE;
            return false;
        }
    }
    return true;
}

static bool configure(struct config *config, const void *context, struct error *err)
{
    const struct arguments *arguments = context;

    if (!refuse_files(arguments, err) || (arguments->config && !load_config(config, arguments->config, err)) ||
        !add_flag_targets(config, arguments, err))
        return false;
    if (arguments->db)
        config->database = arguments->db;
    if (arguments->listen)
        config->listen = arguments->listen;
    if (arguments->token_file)
        config->token_file = arguments->token_file;
    config->allow_anonymous |= arguments->allow_anonymous;
    if (arguments->binaries.count)
        config->symbols.paths = arguments->binaries;
    if (arguments->debuginfod.count)
        config->symbols.debuginfod_urls = arguments->debuginfod;
    if (!check_binaries(arguments->binaries, err) || !config_complete(config, err))
        return false;
    if (config->targets.count || arguments->config)
        return true;
    if (!config_serves(config) || !arguments->db)
        return error_set(err, ERROR_USAGE,
                         "there is nothing to collect; give --pprof URL, --jfr PATH or --config FILE, or --db FILE "
                         "alone to browse a database");
    return true;
}

enum exit_status run_main(struct arguments *arguments, struct error *err)
{
    struct daemon_options options = {configure, arguments,
                                     !arguments->config && !arguments->pprof.count && !arguments->jfr.count};

    return exit_status_of(daemon_run(&options, err), err);
}

/* cli/check_config.c: `stackwell check-config`, which validates a configuration file as the daemon would, and contacts
 * no target. What would keep the daemon from starting is an error. What would only make one target fail is a
 * warning. */
#include <unistd.h>

#include "cli/commands.h"
#include "core/log.h"
#include "server/access.h"

/* `path` may be NULL. */
static bool check_readable(const char *path, struct error *err)
{
    return !path || access(path, R_OK) == 0 || error_errno(err, path);
}

/* These files are read when a request is made, so the daemon would start without them. */
static void warn_of_missing_files(const struct http_settings *http, const char *owner)
{
    const char *const paths[] = {http->user.file, http->password.file, http->credentials.file,
                                 http->ca_file,   http->cert_file,     http->key_file};
    struct error err;

    for (size_t i = 0; i < COUNT_OF(paths); i++)
        if (!check_readable(paths[i], &err))
            log_warning("%s: %s", owner, err.message);
}

static bool check_server(struct config *config, struct error *err)
{
    struct access rules;

    if (server_is_enabled(&config->server) && !access_init(&rules, &config->server, err))
        return false;
    return check_readable(config->server.cert_file, err) && check_readable(config->server.key_file, err);
}

static bool check_config(struct config *config, const char *path, struct error *err)
{
    if (!config_read_file(config, path, err))
        return false;
    if (!config_complete(config, err) || !check_server(config, err)) {
        err->kind = ERROR_INPUT; /* The file is at fault, not the command line. */
        return error_wrap(err, "%s", path);
    }
    for (size_t i = 0; i < config->targets.all.count; i++)
        warn_of_missing_files(&config->targets.all.items[i].http, config->targets.all.items[i].source);
    for (size_t i = 0; i < config->targets.discoveries.count; i++) {
        const struct discovery_config *discovery = &config->targets.discoveries.items[i];
        warn_of_missing_files(&discovery->http, discovery->shown);
        warn_of_missing_files(&discovery->pattern->http, discovery->shown);
    }
    for (size_t i = 0; i < config->forwards.count; i++)
        warn_of_missing_files(&config->forwards.items[i].http, config->forwards.items[i].name);
    return true;
}

enum exit_status check_config_main(struct arguments *arguments, struct error *err)
{
    if (arguments->files.count != 1)
        return exit_status_of(error_set(err, ERROR_USAGE, "name one configuration file"), err);
    struct config *config = config_new(NULL, err);
    if (!config)
        return EXIT_FAILED;
    bool ok = check_config(config, arguments->files.items[0], err);
    if (ok)
        printf("The configuration is valid. Targets: %zu. Lists to discover: %zu.\n", config->targets.all.count,
               config->targets.discoveries.count);
    config_unref(config);
    return exit_status_of(ok, err);
}

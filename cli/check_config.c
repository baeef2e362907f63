#include <unistd.h>

#include "cli/commands.h"
#include "core/log.h"
#include "server/access.h"

/* The daemon would start, and say so of that target. */
static void warn_of_missing_files(const struct http_settings *http, const char *owner)
{
    const char *const paths[] = {http->user.file, http->password.file, http->credentials.file,
                                 http->ca_file,   http->cert_file,     http->key_file};
    struct error err;

    for (size_t i = 0; i < COUNT_OF(paths); i++)
        if (paths[i] && access(paths[i], R_OK) != 0 && !error_errno(&err, paths[i]))
            log_warning("%s: %s", owner, err.message);
}

static bool check_config(struct config *config, const char *path, struct error *err)
{
    struct access server;

    if (!config_read_file(config, path, err))
        return false;
    bool ok = config_complete(config, err) &&
              (!server_is_enabled(&config->server) || access_init(&server, &config->server, err)) &&
              (!config->server.cert_file || access(config->server.cert_file, R_OK) == 0 ||
               error_errno(err, config->server.cert_file)) &&
              (!config->server.key_file || access(config->server.key_file, R_OK) == 0 ||
               error_errno(err, config->server.key_file));
    err->kind = ok ? err->kind : ERROR_INPUT;
    for (size_t i = 0; ok && i < config->targets.all.count; i++)
        warn_of_missing_files(&config->targets.all.items[i].http, config->targets.all.items[i].source);
    for (size_t i = 0; ok && i < config->targets.discoveries.count; i++) {
        warn_of_missing_files(&config->targets.discoveries.items[i].http, config->targets.discoveries.items[i].shown);
        warn_of_missing_files(&config->targets.discoveries.items[i].pattern->http,
                              config->targets.discoveries.items[i].shown);
    }
    for (size_t i = 0; ok && i < config->forwards.count; i++)
        warn_of_missing_files(&config->forwards.items[i].http, config->forwards.items[i].name);
    return ok || error_wrap(err, "%s", path);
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

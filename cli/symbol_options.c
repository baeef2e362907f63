/* cli/symbol_options.c: a command has no configuration file, so its symbol settings are the defaults, changed by its
 * flags and by the environment variables that other debuginfod clients also read. */
#include "cli/symbol_options.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "core/text.h"
#include "remote/symbols/settings.h"

bool check_binaries(struct string_list paths, struct error *err)
{
    for (size_t i = 0; i < paths.count; i++) {
        struct stat status;
        struct elf_file file;
        if (stat(paths.items[i], &status) == 0 && S_ISDIR(status.st_mode))
            continue;
        if (!elf_file_open(&file, paths.items[i], err))
            return error_wrap(err, "--binary %s", paths.items[i]);
        elf_file_close(&file);
    }
    return true;
}

/* Downloaded debug files are kept here, as the XDG Base Directory Specification has it. */
static const char *user_cache_path(struct arena *arena)
{
    const char *caches = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");

    if (caches && *caches)
        return arena_printf(arena, "%s/stackwell", caches);
    return home && *home ? arena_printf(arena, "%s/.cache/stackwell", home) : ".stackwell-cache";
}

bool symbol_options_open(struct symbol_options *options, struct arguments *arguments, struct error *err)
{
    struct symbol_settings *settings = &options->settings;
    const char *timeout = getenv("DEBUGINFOD_TIMEOUT");
    int64_t seconds;

    *settings = SYMBOL_SETTINGS_DEFAULT;
    settings->debuginfod_urls = arguments->debuginfod;
    settings->paths = arguments->binaries;
    settings->paths_are_for_these_profiles = true;
    settings->cache_path = user_cache_path(&arguments->arena);
    if (timeout && text_parse_integer(timeout, 1, 3600, &seconds, err))
        settings->timeout_ms = seconds * SECOND_MS;
    *err = (struct error){0}; /* An invalid timeout is ignored. */
    if (!symbol_settings_complete(settings, true, &arguments->arena, err)) {
        err->kind = ERROR_USAGE;
        return false;
    }
    if (arguments->symbols && !symbol_endpoint_parse(arguments->symbols, &arguments->arena, &options->endpoint, err))
        return option_error("--symbols", err);
    command_symbolizer_init(&options->symbolizer, settings, &options->endpoint);
    return check_binaries(settings->paths, err);
}

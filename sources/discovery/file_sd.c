/* sources/discovery/file_sd.c: the discovery type `file_sd_configs`. Each file that matches one of the globs is a list
 * of targets. The files are small, so they are simply read again every second, and need no watch. */
#include <glob.h>
#include <sys/stat.h>

#include "config/document.h"
#include "sources/discovery/discovery.h"

#define MAX_FILES 1000

static void read_files(const struct discovery_config *config, struct fetched_texts *fetched)
{
    struct arena *arena = &fetched->arena;
    glob_t matches = {0};

    for (size_t i = 0; i < config->files.count; i++)
        glob(config->files.items[i], matches.gl_pathc ? GLOB_APPEND : 0, NULL, &matches);
    for (size_t i = 0; i < MIN(matches.gl_pathc, MAX_FILES); i++) {
        struct fetched_text file = {.name = arena_printf(arena, "%s", matches.gl_pathv[i])};
        struct error err;
        struct stat status;
        if (stat(file.name, &status) != 0 || !S_ISREG(status.st_mode))
            continue;
        if (!file_read_all(file.name, CONFIG_MAX_BYTES, arena, &file.text, &err))
            file = (struct fetched_text){.name = file.name, .failure = arena_printf(arena, "%s", err.message)};
        array_add(arena, &fetched->all, file);
    }
    globfree(&matches);
}

static void fetch(struct discovery *discovery)
{
    discovery_fetch_on_worker(discovery, read_files);
}

static bool add_item(void *field, void *item, struct arena *arena, struct error *err)
{
    discovery_config_array *configs = field;
    struct discovery_config *config = item;

    if (!config->files.count)
        return error_set(err, ERROR_INPUT, "file_sd_configs: it needs files");
    config->shown = config->files.items[0];
    for (size_t i = 1; i < config->files.count; i++)
        config->shown = arena_printf(arena, "%s %s", config->shown, config->files.items[i]);
    array_add(arena, configs, *config);
    return true;
}

static const struct key item_keys[] = {
    {"files", KEY_LIST, offsetof(struct discovery_config, files), 1, CONFIG_MAX_DISCOVERIES},
    {"refresh_interval", KEY_DURATION, offsetof(struct discovery_config, refresh_ms)},
    {0},
};
static const struct discovery_config defaults = {.type = &file_discovery, .refresh_ms = MINUTE_MS};
static const struct item_type items = {sizeof defaults, &defaults, "files: ...", .add = add_item};
static const struct key keys[] = {{"file_sd_configs", KEY_ITEMS, .keys = item_keys, .items = &items}, {0}};

const struct discovery_type file_discovery = {keys, fetch, .longest_wait_ms = SECOND_MS, .retry_ms = SECOND_MS};

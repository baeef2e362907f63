/* sources/discovery/file_sd.c: the discovery type `file_sd_configs`. Each file that matches one of the globs is a list
 * of targets. The files are looked at every second, so they need no watch.
 *
 * A file loses its targets only if it is known to be gone. One that cannot be reached, for any other reason, keeps
 * them. */
#include <errno.h>
#include <fcntl.h>
#include <strings.h>
#include <unistd.h>
#include <xxhash.h>

#include "core/log.h"
#include "sources/discovery/discovery.h"
#include "sources/discovery/path_search.h"

#define MAX_FILES 1000
/* A file can change twice within one tick of its timestamps. So its stamp, a hash of its inode, size and times, is
 * trusted only once it has been unchanged for this long. */
#define SETTLE_MS (2 * SECOND_MS)
/* A file of up to this size is read each time, because that costs little more than to look at its stamp. */
#define SMALL_FILE_BYTES (16 * KIB)

struct file_search {
    struct path_search search;
    struct known_lists *lists;
    struct arena arena;
    ARRAY(const char *) new_paths;
};

static void note_failure(struct known_lists *lists, const struct error *cause)
{
    if (!lists->failure.kind)
        lists->failure = *cause;
}

static void on_failure(struct path_search *search, const char *path, const struct error *cause)
{
    struct known_lists *lists = CONTAINER_OF(search, struct file_search, search)->lists;
    size_t length = strlen(path);

    note_failure(lists, cause);
    for (size_t i = 0; i < lists->all.count; i++) {
        const char *name = lists->all.items[i].name;
        if (strncmp(name, path, length) == 0 &&
            (!length || path[length - 1] == '/' || name[length] == '/' || !name[length]))
            lists->all.items[i].is_wanted = true;
    }
}

static void on_match(struct path_search *search, const char *path, const struct stat *status, bool is_named)
{
    struct file_search *files = CONTAINER_OF(search, struct file_search, search);
    struct known_list *known = known_lists_find(files->lists, path);

    if (known)
        known->is_wanted = true;
    else if ((S_ISREG(status->st_mode) || is_named) && files->new_paths.count <= MAX_FILES)
        array_add(&files->arena, &files->new_paths, arena_printf(&files->arena, "%s", path));
}

/* Makes `lists` have the files that match now. If there are too many, those that it had keep their place. */
static void find_files(const struct discovery_config *config, struct known_lists *lists)
{
    struct file_search files = {{on_match, on_failure}, lists};
    struct error err;

    for (size_t i = 0; i < lists->all.count; i++)
        lists->all.items[i].is_wanted = false;
    for (size_t i = 0; i < config->files.count; i++)
        path_search_run(&files.search, config->files.items[i]);
    known_lists_sweep(lists);
    for (size_t i = 0; i < files.new_paths.count && !files.arena.failure; i++) {
        if (lists->all.count < MAX_FILES) {
            known_lists_add(lists, files.new_paths.items[i]);
        } else if (!known_lists_find(lists, files.new_paths.items[i])) {
            error_format(&err, ERROR_LIMIT, "%s is left out: more than %d files match", files.new_paths.items[i],
                         MAX_FILES);
            note_failure(lists, &err);
        }
    }
    if (!arena_check(&files.arena, &err))
        note_failure(lists, &err);
    arena_release(&files.arena);
}

static uint64_t stamp_of(const struct stat *status)
{
    const int64_t parts[] = {(int64_t)status->st_dev, (int64_t)status->st_ino, status->st_size,
                             status->st_mtim.tv_sec,  status->st_mtim.tv_nsec, status->st_ctim.tv_sec,
                             status->st_ctim.tv_nsec};

    return XXH3_64bits(parts, sizeof parts);
}

static void read_open_file(struct known_lists *lists, struct known_list *list, int fd, const struct stat *status)
{
    const char *extension = strrchr(list->name, '.');
    struct file_source file = file_source_of(fd, (uint64_t)status->st_size, &lists->cancelled);

    if (stamp_of(status) != list->stamp) {
        list->stamp = stamp_of(status);
        list->stamped_ms = time_monotonic_ms();
        list->is_settled = false;
    }
    if (list->is_settled && file.source.size > SMALL_FILE_BYTES)
        return;
    list->is_settled = time_monotonic_ms() - list->stamped_ms >= SETTLE_MS;
    /* A file that is rewritten in place is empty for a moment. */
    if (!file.source.size && list->listing.address_count) {
        if (!list->is_settled)
            return;
        log_info("%s is empty, so its targets are removed", list->name);
    }
    known_lists_update(lists, list, &file.source, extension && strcasecmp(extension, ".json") == 0);
}

/* The type is checked before the file is opened, because to open a pipe or a device can have effects. */
static bool open_file(const char *path, int *fd, struct stat *status, struct error *err)
{
    if (stat(path, status) != 0)
        return error_errno(err, path);
    if (!S_ISREG(status->st_mode))
        return error_set(err, ERROR_SYSTEM, "%s: it is not a regular file", path);
    *fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return (*fd >= 0 && fstat(*fd, status) == 0) || error_errno(err, path);
}

static void read_files(struct discovery *discovery, const struct discovery_config *config)
{
    struct known_lists *lists = &discovery->lists;

    find_files(config, lists);
    for (size_t i = 0; i < lists->all.count && !lists->cancelled; i++) {
        struct known_list *list = &lists->all.items[i];
        struct stat status;
        struct error err;
        int fd = -1;
        if (open_file(list->name, &fd, &status, &err))
            read_open_file(lists, list, fd, &status);
        else if (err.system_code != ENOENT) /* It was deleted just now, which the next search will find. */
            known_list_fail(list, &err);
        if (fd >= 0)
            close(fd);
    }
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

const struct discovery_type file_discovery = {keys, discovery_end_fetch, read_files, .longest_wait_ms = SECOND_MS,
                                              .retry_ms = SECOND_MS};

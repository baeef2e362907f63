/* sources/jfr/listing.c: the pattern is tried as a plain path first, and as a glob only if there is no such path. A
 * file that is named or matched counts whatever its name is. In a folder, only files with the names of recordings
 * count, and the only subfolders that are entered are those of JVMs. The listing goes on after a failure, so that one
 * unreadable folder does not hide the others. */
#include "sources/jfr/listing.h"

#include <dirent.h>
#include <errno.h>
#include <glob.h>
#include <libgen.h>
#include <stdlib.h>
#include <xxhash.h>

#include "core/recording_names.h"
#include "core/text.h"
#include "core/threads.h"
#include "core/times.h"

/* JDK 8 and 11 write a chunk to a ".part" file. Hidden files are left out, as tools such as rsync write to those
 * first. */
static bool is_recording_name(const char *name)
{
    static const char *const suffixes[] = {".jfr", ".jfr.gz", ".jfr.zst", ".part"};

    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (text_ends_with(name, suffixes[i]))
            return name[0] != '.';
    return false;
}

bool jfr_name_is_relevant(const char *name)
{
    return is_recording_name(name) || is_jvm_folder_name(name);
}

uint64_t jfr_stamp_of(const struct stat *status)
{
    const int64_t values[] = {status->st_size, status->st_mtim.tv_sec, status->st_mtim.tv_nsec};

    return XXH3_64bits(values, sizeof values);
}

/* Keeps the first failure. A path that does not exist is no failure, because JVMs come and go. */
static void record_errno(struct jfr_listing *listing, const char *path)
{
    if (errno == ENOENT || listing->has_failed)
        return;
    listing->has_failed = true;
    error_errno(&listing->failure, path);
}

static void add_file(struct jfr_listing *listing, const char *path, const struct stat *status, bool is_in_repository)
{
    if (listing->files.count < JFR_MAX_FILES) {
        int64_t modified_ns =
            clamp_to_int64((int128_t)status->st_mtim.tv_sec * SECOND_MS * NS_PER_MS + status->st_mtim.tv_nsec);
        array_add(&listing->arena, &listing->files,
                  (struct listed_file){path, status->st_dev, status->st_ino, modified_ns, jfr_stamp_of(status),
                                       is_in_repository});
    } else {
        listing->has_failed = true;
        error_set(&listing->failure, ERROR_INPUT, "there are more than %d files; remove old ones", JFR_MAX_FILES);
    }
}

static void list_folder(struct jfr_listing *listing, const char *path, bool may_hold_jvms)
{
    DIR *folder = opendir(path);
    bool is_of_jvm = is_jvm_folder_name(text_base_name(path));

    if (!folder) {
        record_errno(listing, path);
        return;
    }
    array_add(&listing->arena, &listing->folders, path);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        const char *name = entry->d_name;
        if (!jfr_name_is_relevant(name))
            continue;
        const char *child = arena_printf(&listing->arena, "%s%s%s", path, text_ends_with(path, "/") ? "" : "/", name);
        struct stat status;
        if (fstatat(dirfd(folder), name, &status, 0) != 0)
            record_errno(listing, child);
        else if (S_ISDIR(status.st_mode) && may_hold_jvms && is_jvm_folder_name(name))
            list_folder(listing, child, false);
        /* Browsers and download tools leave ".part" files too. */
        else if (S_ISREG(status.st_mode) && is_recording_name(name) &&
                 (is_of_jvm || is_jvm_folder_name(name) || strstr(name, ".jfr")))
            add_file(listing, child, &status, is_of_jvm);
    }
    closedir(folder);
}

static const char *parent_of(struct arena *arena, const char *path)
{
    char *copy = arena_copy(arena, bytes_of(path));

    return copy ? dirname(copy) : ".";
}

/* Matches are sorted, so it is enough to compare with the folder that was added last. */
static void add_folder_once(struct jfr_listing *listing, const char *path)
{
    size_t count = listing->folders.count;

    if (!count || strcmp(listing->folders.items[count - 1], path) != 0)
        array_add(&listing->arena, &listing->folders, path);
}

/* Returns whether there is such a path. */
static bool list_path(struct jfr_listing *listing, const char *path)
{
    const char *parent = parent_of(&listing->arena, path);
    struct stat status;

    if (stat(path, &status) != 0) {
        record_errno(listing, path);
        return false;
    }
    if (S_ISDIR(status.st_mode)) {
        list_folder(listing, path, true);
    } else if (S_ISREG(status.st_mode)) {
        add_file(listing, path, &status, is_jvm_folder_name(text_base_name(parent)));
        add_folder_once(listing, parent);
    } else {
        listing->has_failed = true;
        error_set(&listing->failure, ERROR_INPUT, "%s: it is neither a file nor a directory", path);
    }
    return true;
}

static void list_glob(struct jfr_listing *listing, const char *pattern)
{
    glob_t matches = {0};

    glob(pattern, GLOB_BRACE, NULL, &matches);
    for (size_t i = 0; i < matches.gl_pathc; i++)
        list_path(listing, arena_printf(&listing->arena, "%s", matches.gl_pathv[i]));
    globfree(&matches);
}

/* Adds the folders that exist on the way to `pattern`, from the deepest up to the first that has no wildcard. A watch
 * on those sees the rest of the path being made. */
static void list_nearest_parents(struct jfr_listing *listing, const char *pattern)
{
    for (bool found = false; !found && strcmp(pattern, "/") != 0 && strcmp(pattern, ".") != 0;) {
        glob_t matches = {0};
        pattern = parent_of(&listing->arena, pattern);
        if (glob(pattern, GLOB_BRACE | GLOB_ONLYDIR, NULL, &matches) == 0)
            found = !strpbrk(pattern, GLOB_CHARACTERS);
        for (size_t i = 0; i < matches.gl_pathc; i++)
            add_folder_once(listing, arena_printf(&listing->arena, "%s", matches.gl_pathv[i]));
        globfree(&matches);
    }
}

static int compare_age(const void *left, const void *right)
{
    const struct listed_file *a = left, *b = right;

    if (a->is_in_repository != b->is_in_repository)
        return a->is_in_repository ? 1 : -1;
    /* A JVM makes a chunk's file just before it finishes the previous one, so there the name is the better guide. */
    if (a->is_in_repository || a->modified_ns == b->modified_ns)
        return strcmp(a->path, b->path);
    return COMPARE(a->modified_ns, b->modified_ns);
}

static void finish_listing(struct jfr_listing *listing)
{
    if (listing->files.count)
        qsort(listing->files.items, listing->files.count, sizeof *listing->files.items, compare_age);
    listing->has_failed |= !arena_check(&listing->arena, &listing->failure);
}

void jfr_listing_make(struct jfr_listing *listing, const char *pattern)
{
    struct stat status;

    ASSERT_MAY_BLOCK();
    *listing = (struct jfr_listing){.is_one_folder = stat(pattern, &status) == 0 && S_ISDIR(status.st_mode)};
    if (!list_path(listing, pattern)) {
        if (strpbrk(pattern, GLOB_CHARACTERS))
            list_glob(listing, pattern);
        list_nearest_parents(listing, pattern);
    }
    finish_listing(listing);
}

void jfr_listing_ask_helper(struct jfr_listing *listing, const struct repository *repository, const char *label,
                            int inotify_fd)
{
    struct repository_listing found = {.watch = -1};

    *listing = (struct jfr_listing){0};
    if (!host_list_chunks(repository, inotify_fd, &listing->arena, &found, &listing->failure)) {
        listing->jvm_has_left = listing->failure.system_code == ESRCH || listing->failure.system_code == ENOENT;
        listing->has_failed = !listing->jvm_has_left;
    }
    listing->watch = found.watch;
    for (size_t i = 0; i < found.files.count; i++) {
        const struct chunk_file *file = &found.files.items[i];
        struct stat status = {
            .st_dev = file->id.device, .st_ino = file->id.inode, .st_size = file->size, .st_mtim = file->modified};
        add_file(listing, arena_printf(&listing->arena, "%s/%s", label, file->name), &status, true);
    }
    for (size_t i = 0; i < listing->files.count; i++)
        listing->files.items[i].repository = repository;
    finish_listing(listing);
}

void jfr_listing_release(struct jfr_listing *listing)
{
    arena_release(&listing->arena);
    *listing = (struct jfr_listing){0};
}

#include "remote/symbols/downloads.h"

#include <dirent.h>
#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/files.h"
#include "core/text.h"

#define PARTIAL_PREFIX "partial-"
/* No download takes so long, so its process was killed. */
#define ABANDONED_AFTER_SECONDS 3600

struct download {
    struct byte_sink sink;
    FILE *out;
    size_t size;
};

struct kept_file {
    const char *name;
    int64_t used_at, size;
};

static int64_t room_bytes(const struct symbol_settings *settings)
{
    return settings->cache_bytes - symbol_cache_database_bytes(settings);
}

int64_t downloads_max_bytes(const struct symbol_settings *settings)
{
    return MIN(settings->max_file_bytes, room_bytes(settings));
}

static void path_of(char path[PATH_MAX], const struct symbol_settings *settings, struct wanted_file wanted)
{
    snprintf(path, PATH_MAX, "%s/%s.%s", settings->cache_path, wanted.build_id, wanted.kind);
}

static bool open_checked(const char *path, struct wanted_file wanted, struct elf_file *file, struct error *err)
{
    if (!elf_file_open(file, path, err))
        return false;
    if (strcmp(file->build_id.text, wanted.build_id) != 0)
        error_set(err, ERROR_INPUT, "it sent another build, %s",
                  *file->build_id.text ? file->build_id.text : "with no id");
    else if (strcmp(wanted.kind, "executable") == 0 ? !file->has_code : file->detail == ELF_EXPORTS_ONLY)
        error_set(err, ERROR_INPUT, "it sent a file that is stripped or cut short");
    else
        return true;
    elf_file_close(file);
    return false;
}

bool downloads_open(const struct symbol_settings *settings, struct wanted_file wanted, struct elf_file *file)
{
    char path[PATH_MAX];
    struct error ignored;

    path_of(path, settings, wanted);
    if (!open_checked(path, wanted, file, &ignored))
        return false;
    futimens(file->fd, NULL);
    return true;
}

static int compare_use(const void *left, const void *right)
{
    return COMPARE(((const struct kept_file *)right)->used_at, ((const struct kept_file *)left)->used_at);
}

/* The folder may be one that the user keeps other things in. */
static bool is_download(const char *name)
{
    const char *ending = name + strspn(name, "0123456789abcdef");

    return ending > name && (strcmp(ending, ".debuginfo") == 0 || strcmp(ending, ".executable") == 0);
}

void downloads_trim(const struct symbol_settings *settings)
{
    DIR *folder = opendir(settings->cache_path);
    struct arena arena = {0};
    ARRAY(struct kept_file) files = {0};
    struct stat status;
    int64_t total_bytes = 0;

    if (!folder)
        return;
    for (struct dirent *entry; (entry = readdir(folder));) {
        if (fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        if (is_download(entry->d_name))
            array_add(&arena, &files,
                      (struct kept_file){arena_printf(&arena, "%s", entry->d_name),
                                         status.st_mtim.tv_sec * SECOND_MS + status.st_mtim.tv_nsec / NS_PER_MS,
                                         status.st_size});
        else if (bytes_start_with(bytes_of(entry->d_name), PARTIAL_PREFIX) &&
                 time_now_ms() / SECOND_MS - status.st_mtime > ABANDONED_AFTER_SECONDS)
            unlinkat(dirfd(folder), entry->d_name, 0);
    }
    if (files.count)
        qsort(files.items, files.count, sizeof *files.items, compare_use);
    for (size_t i = 0; i < files.count; i++)
        if ((total_bytes += files.items[i].size) > room_bytes(settings))
            unlinkat(dirfd(folder), files.items[i].name, 0);
    arena_release(&arena);
    closedir(folder);
}

/* What does not even start as ELF is refused at once. */
static bool write_download(struct byte_sink *sink, struct bytes bytes, struct error *err)
{
    struct download *download = (struct download *)sink;

    if (download->size < SELFMAG &&
        memcmp(bytes.data, &ELFMAG[download->size], MIN(bytes.size, SELFMAG - download->size)) != 0)
        return error_set(err, ERROR_INPUT, "it is not an ELF file");
    download->size += bytes.size;
    return fwrite(bytes.data, 1, bytes.size, download->out) == bytes.size || error_errno(err, "write to the cache");
}

bool downloads_fetch(const struct symbol_settings *settings, struct wanted_file wanted, struct http_request *request,
                     const atomic_bool *cancelled, struct elf_file *file, struct error *err)
{
    char partial_path[PATH_MAX], path[PATH_MAX];

    request->outcome = HTTP_SINK_FAILED;
    if (!folder_make(settings->cache_path, err))
        return false;
    snprintf(partial_path, sizeof partial_path, "%s/" PARTIAL_PREFIX "XXXXXX", settings->cache_path);
    int fd = mkostemp(partial_path, O_CLOEXEC);
    struct download download = {{write_download}, fd >= 0 ? fdopen(fd, "w") : NULL};
    if (!download.out) {
        error_errno(err, settings->cache_path);
        if (fd >= 0)
            close(fd);
        return false;
    }
    request->body = &download.sink;
    http_perform(request, cancelled);
    request->body = NULL;
    *err = request->error;

    bool ok = request->outcome == HTTP_OK;
    ok = (fclose(download.out) == 0 || !ok || error_errno(err, "write to the cache")) && ok &&
         open_checked(partial_path, wanted, file, err);
    path_of(path, settings, wanted);
    if (!ok || rename(partial_path, path) != 0)
        unlink(partial_path);
    if (ok)
        downloads_trim(settings);
    return ok;
}

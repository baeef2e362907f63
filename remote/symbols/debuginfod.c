/* remote/symbols/debuginfod.c: gets a module's ELF files from local paths, earlier downloads or the servers, in that
 * order, and hands them to elf_lookup().
 *
 * Downloads are kept in the cache's folder as BUILD_ID.debuginfo and BUILD_ID.executable. Several processes may share
 * that folder, so a file is written under a temporary name, checked, and then renamed. A file's modification time says
 * when it was last used, and the least recently used files are evicted first. */
#include "remote/symbols/debuginfod.h"

#include <dirent.h>
#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "core/files.h"
#include "core/gap.h"
#include "core/text.h"
#include "core/threads.h"
#include "remote/http_client.h"
#include "remote/symbols/elf_lookup.h"
#include "remote/symbols/local_files.h"

#define LONGEST_DOWNLOAD_MS (10 * MINUTE_MS)
/* The first retry of a missing file is soon, because symbols are often uploaded shortly after a deploy. */
#define FIRST_MISS_MS (30 * SECOND_MS)
#define PARTIAL_PREFIX "partial-"
/* No download takes this long, so a partial file of this age was left by a process that was killed. */
#define ABANDONED_AFTER_SECONDS 3600

struct wanted_file {
    const char *build_id; /* It has passed build_id_is_valid() or was formatted by us, so it is safe in a path. */
    const char *kind;     /* "debuginfo" or "executable". */
};

/* The folder of downloads. */

struct download {
    struct byte_sink sink;
    FILE *out;
    size_t size;
};

struct kept_file {
    const char *name;
    int64_t used_at, size;
};

/* The downloads may use the part of the cache's size that its database does not. */
static int64_t capacity_bytes(const struct symbol_settings *settings)
{
    return settings->cache_bytes - symbol_cache_database_bytes(settings);
}

/* The size of the largest file that can be kept. */
static int64_t downloads_max_bytes(const struct symbol_settings *settings)
{
    return MIN(settings->max_file_bytes, capacity_bytes(settings));
}

static void path_of(char path[PATH_MAX], const struct symbol_settings *settings, struct wanted_file wanted)
{
    snprintf(path, PATH_MAX, "%s/%s.%s", settings->cache_path, wanted.build_id, wanted.kind);
}

/* Opens `path` only if it has the wanted build id and content. A server can send anything. */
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

/* Opens an earlier download, and records that it was used. Returns false if there is none. */
static bool downloads_open(const struct symbol_settings *settings, struct wanted_file wanted, struct elf_file *file)
{
    char path[PATH_MAX];
    struct error ignored;

    path_of(path, settings, wanted);
    if (!open_checked(path, wanted, file, &ignored))
        return false;
    futimens(file->fd, NULL);
    return true;
}

/* Sorts the most recently used file first. */
static int compare_use(const void *left, const void *right)
{
    return COMPARE(((const struct kept_file *)right)->used_at, ((const struct kept_file *)left)->used_at);
}

/* The user may keep other files in the folder, and those must never be evicted. */
static bool is_download(const char *name)
{
    const char *ending = name + strspn(name, "0123456789abcdef");

    return ending > name && (strcmp(ending, ".debuginfo") == 0 || strcmp(ending, ".executable") == 0);
}

/* Evicts downloads until the folder is within its size, and deletes abandoned partial files. */
static void downloads_trim(const struct symbol_settings *settings)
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
                      (struct kept_file){arena_printf(&arena, "%s", entry->d_name), file_modified_ms(&status),
                                         status.st_size});
        else if (bytes_start_with(bytes_of(entry->d_name), PARTIAL_PREFIX) &&
                 time_now_ms() / SECOND_MS - status.st_mtime > ABANDONED_AFTER_SECONDS)
            unlinkat(dirfd(folder), entry->d_name, 0);
    }
    if (files.count)
        qsort(files.items, files.count, sizeof *files.items, compare_use);
    for (size_t i = 0; i < files.count; i++) {
        total_bytes += files.items[i].size;
        if (total_bytes > capacity_bytes(settings))
            unlinkat(dirfd(folder), files.items[i].name, 0);
    }
    arena_release(&arena);
    closedir(folder);
}

/* The sink of a download. It refuses a reply that does not start with ELF's magic number, before more of it arrives. */
static bool write_download(struct byte_sink *sink, struct bytes bytes, struct error *err)
{
    struct download *download = (struct download *)sink;

    if (download->size < SELFMAG &&
        memcmp(bytes.data, &ELFMAG[download->size], MIN(bytes.size, SELFMAG - download->size)) != 0)
        return error_set(err, ERROR_INPUT, "it is not an ELF file");
    download->size += bytes.size;
    return fwrite(bytes.data, 1, bytes.size, download->out) == bytes.size || error_errno(err, "write to the cache");
}

/* Performs `request`, which lacks only its sink. If the reply is the wanted file, it is kept and opened as `file`. */
static bool downloads_fetch(const struct symbol_settings *settings, struct wanted_file wanted,
                            struct http_request *request, const atomic_bool *cancelled, struct elf_file *file,
                            struct error *err)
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
    if (fclose(download.out) != 0 && ok)
        ok = error_errno(err, "write to the cache");
    ok = ok && open_checked(partial_path, wanted, file, err);
    path_of(path, settings, wanted);
    if (!ok || rename(partial_path, path) != 0)
        unlink(partial_path);
    if (ok)
        downloads_trim(settings);
    return ok;
}

/* Asking the servers. */

/* The state of fetching the files for one lookup. It keeps the last failure, while other servers are still tried. */
struct fetch {
    struct debuginfod_resolver *debuginfod;
    struct lookup *lookup;
    bool has_failed;
    struct error failure;
};

static void ask_again_by(struct lookup *lookup, int64_t due_ms)
{
    lookup->due_ms = lookup->due_ms ? MIN(lookup->due_ms, due_ms) : due_ms;
}

/* Returns the backoff for the file at `url`. A URL that has none takes the slot whose retry is due first. */
static struct backoff *find_miss(struct debuginfod_resolver *debuginfod, const char *url)
{
    uint64_t key = XXH3_64bits(url, strlen(url));
    struct missing_file *oldest = debuginfod->misses;

    for (struct missing_file *miss = debuginfod->misses; miss < debuginfod->misses + DEBUGINFOD_MAX_MISSES; miss++) {
        if (miss->key == key)
            return &miss->backoff;
        oldest = miss->backoff.due_ms < oldest->backoff.due_ms ? miss : oldest;
    }
    *oldest = (struct missing_file){key};
    return &oldest->backoff;
}

/* Whether `file` is as good as it can get, so that no server needs to be asked for it. */
static bool is_final(struct wanted_file wanted, const struct elf_file *file)
{
    return file->is_open && (file->detail == ELF_DWARF || strcmp(wanted.kind, "executable") == 0);
}

/* Asks one server for a file, unless a backoff forbids it. Returns whether `file` was opened. An outage delays every
 * request to that server, but a bad reply delays only the requests for the same file. */
static bool ask_server(struct fetch *fetch, size_t server, struct wanted_file wanted, struct elf_file *file)
{
    const struct symbol_settings *settings = fetch->debuginfod->settings;
    struct lookup *lookup = fetch->lookup;
    struct http_request request = {
        .url = arena_printf(lookup->arena, "%s/buildid/%s/%s", settings->debuginfod_urls.items[server], wanted.build_id,
                            wanted.kind),
        .headers = {arena_printf(lookup->arena, "X-DEBUGINFOD-MAXSIZE: %" PRId64, downloads_max_bytes(settings))},
        .timeout_ms = LONGEST_DOWNLOAD_MS,
        .stall_ms = settings->timeout_ms,
        .max_bytes = downloads_max_bytes(settings),
        .limit_name = downloads_max_bytes(settings) < settings->max_file_bytes ? "what symbols.cache_size has room for"
                                                                               : "symbols.max_file_size",
        .may_use_proxy = true,
    };
    struct backoff *outage = &fetch->debuginfod->servers[server], *miss = find_miss(fetch->debuginfod, request.url);
    struct error err;

    if (!backoff_is_due(outage) || !backoff_is_due(miss)) {
        ask_again_by(lookup, MAX(outage->due_ms, miss->due_ms));
        return false;
    }
    bool ok = downloads_fetch(settings, wanted, &request, lookup->cancelled, file, &err);
    bool is_outage = request.outcome == HTTP_UNREACHABLE || request.outcome == HTTP_TIMEOUT || request.status >= 500;
    if (!is_outage)
        *outage = (struct backoff){0};
    if (ok && is_final(wanted, file))
        return true;
    if (ok || request.status == 404) { /* A file with no lines may be followed by a better one. */
        ask_again_by(lookup, backoff_fail(miss, FIRST_MISS_MS, settings->miss_expiry_ms));
        return ok;
    }
    ask_again_by(lookup, is_outage ? backoff_fail(outage, RETRY_FIRST_MS, RETRY_LONGEST_MS)
                                   : backoff_fail(miss, 2 * RETRY_FIRST_MS, settings->miss_expiry_ms));
    if (request.status == 406) /* That is the server's answer to X-DEBUGINFOD-MAXSIZE. */
        error_set(&err, ERROR_INPUT, "the file is larger than %s", request.limit_name);
    error_wrap(&err, "debuginfod %s: %s of %s", settings->debuginfod_shown.items[server], wanted.kind, wanted.build_id);
    fetch->has_failed = true;
    fetch->failure = err;
    return false;
}

/* Opens an earlier download or makes a new one. Leaves `file` closed if neither is possible. */
static void get_file(struct fetch *fetch, struct wanted_file wanted, struct elf_file *file)
{
    struct debuginfod_resolver *debuginfod = fetch->debuginfod;
    struct timespec deadline;

    if (downloads_open(debuginfod->settings, wanted, file) && is_final(wanted, file))
        return;
    /* Another thread's download can take minutes. This one waits a second for it, and otherwise retries later. */
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec++;
    if (pthread_mutex_timedlock(&debuginfod->downloading, &deadline) != 0) {
        ask_again_by(fetch->lookup, time_now_ms() + RETRY_FIRST_MS);
        return;
    }
    if (!file->is_open) /* It may be what the other thread was fetching. */
        downloads_open(debuginfod->settings, wanted, file);
    for (size_t i = 0; i < debuginfod->settings->debuginfod_urls.count && !is_final(wanted, file); i++) {
        struct elf_file fetched;
        if (ask_server(fetch, i, wanted, &fetched)) {
            elf_file_close(file);
            *file = fetched;
        }
    }
    pthread_mutex_unlock(&debuginfod->downloading);
}

static void add_file(struct fetch *fetch, const char *kind, struct module_files *files)
{
    struct elf_file file;

    get_file(fetch, (struct wanted_file){fetch->lookup->module->build_id, kind}, &file);
    if (file.is_open)
        module_files_add(files, &file);
}

/* Adds the downloads that `files` needs. Returns false if they add nothing to the local files, or if a shared debug
 * file that they depend on could not be fetched. */
static bool gather(struct fetch *fetch, struct module_files *files)
{
    int local_detail = module_files_best(files)->is_open ? (int)module_files_best(files)->detail : -1;

    add_file(fetch, "debuginfo", files);
    /* A separate debug file has the wrong file offsets, so position-independent code needs the binary too. So
     * does a mapping with no limit, since only the code can tell what its addresses mean. */
    const struct elf_file *best = module_files_best(files);
    const struct module *module = fetch->lookup->module;
    bool needs_binary = module_is_relative(module) ? !module->limit || !best->is_open : !best->is_fixed;
    if (!files->binary.is_open && needs_binary && (best->is_open || !fetch->has_failed))
        add_file(fetch, "executable", files);
    best = module_files_best(files);
    if (!best->is_open || (int)best->detail == local_detail)
        return false;

    local_files_find_shared(fetch->debuginfod->settings, files);
    if (!*best->shared_debug_id.text || files->shared_debug.is_open)
        return true;
    get_file(fetch, (struct wanted_file){best->shared_debug_id.text, "debuginfo"}, &files->shared_debug);
    return files->shared_debug.is_open || !fetch->has_failed;
}

static bool prepare(struct resolver *resolver, struct lookup *lookup, struct error *err)
{
    struct fetch fetch = {(struct debuginfod_resolver *)resolver, lookup};
    struct module_files files = {0};
    bool ok = true;

    ASSERT_MAY_BLOCK();
    /* Local files come first. Even a stripped binary gives the build id that a legacy profile lacks, and a file with
     * DWARF leaves nothing to download. */
    local_files_find(fetch.debuginfod->settings, lookup, &files);
    if (module_files_best(&files)->detail != ELF_DWARF && build_id_is_valid(lookup->module->build_id) &&
        gather(&fetch, &files))
        ok = elf_lookup(&files, lookup, err) || error_wrap(err, "debuginfod's file for %s", lookup->module->build_id);
    module_files_close(&files);
    if (ok && fetch.has_failed)
        *err = fetch.failure;
    return ok && !fetch.has_failed;
}

void debuginfod_resolver_init(struct debuginfod_resolver *debuginfod, const struct symbol_settings *settings)
{
    *debuginfod = (struct debuginfod_resolver){
        .resolver = {prepare, GAP_SYMBOL_SERVER},
        .settings = settings,
        .downloading = PTHREAD_MUTEX_INITIALIZER,
    };
    if (settings->debuginfod_urls.count)
        downloads_trim(settings);
}

#include "remote/symbols/debuginfod.h"

#include <inttypes.h>
#include <xxhash.h>

#include "core/gap.h"
#include "remote/symbols/downloads.h"
#include "remote/symbols/elf_lookup.h"
#include "remote/symbols/local_files.h"

#define LONGEST_DOWNLOAD_MS (10 * MINUTE_MS)
/* Symbols are often uploaded shortly after a deploy. */
#define FIRST_MISS_MS (30 * SECOND_MS)

/* The files for one inquiry. */
struct errand {
    struct debuginfod_resolver *debuginfod;
    struct lookup *lookup;
    bool has_failed;
    struct error failure;
};

static void ask_again_by(struct lookup *lookup, int64_t due_ms)
{
    lookup->due_ms = lookup->due_ms ? MIN(lookup->due_ms, due_ms) : due_ms;
}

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

static bool is_final(struct wanted_file wanted, const struct elf_file *file)
{
    return file->is_open && (file->detail == ELF_DWARF || strcmp(wanted.kind, "executable") == 0);
}

/* A server that cannot be reached is left alone for all files, and a bad reply only for its own. */
static bool ask_server(struct errand *errand, size_t server, struct wanted_file wanted, struct elf_file *file)
{
    const struct symbol_settings *settings = errand->debuginfod->settings;
    struct lookup *lookup = errand->lookup;
    struct http_request request = {
        .url = arena_printf(lookup->arena, "%s/buildid/%s/%s", settings->debuginfod_urls.items[server], wanted.build_id,
                            wanted.kind),
        .headers = {arena_printf(lookup->arena, "X-DEBUGINFOD-MAXSIZE: %" PRId64, downloads_max_bytes(settings))},
        .timeout_ms = LONGEST_DOWNLOAD_MS,
        .stall_ms = settings->timeout_ms,
        .max_bytes = downloads_max_bytes(settings),
        .limit_name = "symbols.max_file_size",
        .may_use_proxy = true,
    };
    struct backoff *outage = &errand->debuginfod->servers[server], *miss = find_miss(errand->debuginfod, request.url);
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
    if (request.status == 406)
        error_set(&err, ERROR_INPUT, "the file is larger than symbols.max_file_size");
    error_wrap(&err, "debuginfod %s: %s of %s", settings->debuginfod_shown.items[server], wanted.kind, wanted.build_id);
    errand->has_failed = true;
    errand->failure = err;
    return false;
}

/* Leaves `file` closed if nobody has it. */
static void get_file(struct errand *errand, struct wanted_file wanted, struct elf_file *file)
{
    struct debuginfod_resolver *debuginfod = errand->debuginfod;
    struct timespec patience;

    if (downloads_open(debuginfod->settings, wanted, file) && is_final(wanted, file))
        return;
    clock_gettime(CLOCK_REALTIME, &patience);
    patience.tv_sec++;
    if (pthread_mutex_timedlock(&debuginfod->downloading, &patience) != 0) {
        ask_again_by(errand->lookup, time_now_ms() + RETRY_FIRST_MS);
        return;
    }
    if (!file->is_open) /* It may be what the other thread was fetching. */
        downloads_open(debuginfod->settings, wanted, file);
    for (size_t i = 0; i < debuginfod->settings->debuginfod_urls.count && !is_final(wanted, file); i++) {
        struct elf_file fetched;
        if (ask_server(errand, i, wanted, &fetched)) {
            elf_file_close(file);
            *file = fetched;
        }
    }
    pthread_mutex_unlock(&debuginfod->downloading);
}

static void add_file(struct errand *errand, const char *kind, struct module_files *files)
{
    struct elf_file file;

    get_file(errand, (struct wanted_file){errand->lookup->module->build_id, kind}, &file);
    if (file.is_open)
        module_files_add(files, &file);
}

/* False if there is nothing to read yet. */
static bool gather(struct errand *errand, struct module_files *files)
{
    int local_detail = module_files_best(files)->is_open ? (int)module_files_best(files)->detail : -1;

    add_file(errand, "debuginfo", files);
    /* A debug file's offsets are wrong, so those of the binary are used where it can be had. */
    const struct elf_file *best = module_files_best(files);
    if (!files->binary.is_open && !best->is_fixed && (best->is_open || !errand->has_failed))
        add_file(errand, "executable", files);
    best = module_files_best(files);
    if (!best->is_open || (int)best->detail == local_detail)
        return false;

    local_files_find_shared(errand->debuginfod->settings, files);
    if (!*best->shared_debug_id.text || files->shared_debug.is_open)
        return true;
    get_file(errand, (struct wanted_file){best->shared_debug_id.text, "debuginfo"}, &files->shared_debug);
    return files->shared_debug.is_open || !errand->has_failed;
}

static bool prepare(struct resolver *resolver, struct lookup *lookup, struct error *err)
{
    struct errand errand = {(struct debuginfod_resolver *)resolver, lookup};
    struct module_files files = {0};
    bool ok = true;

    /* A stripped binary gives the build id that a legacy profile lacks. One with lines leaves nothing to fetch. */
    local_files_find(errand.debuginfod->settings, lookup, &files);
    if (module_files_best(&files)->detail != ELF_DWARF && build_id_is_valid(lookup->module->build_id) &&
        gather(&errand, &files))
        ok = elf_lookup(&files, lookup, err) || error_wrap(err, "debuginfod's file for %s", lookup->module->build_id);
    module_files_close(&files);
    if (ok && errand.has_failed)
        *err = errand.failure;
    return ok && !errand.has_failed;
}

void debuginfod_resolver_init(struct debuginfod_resolver *debuginfod, const struct symbol_settings *settings)
{
    *debuginfod = (struct debuginfod_resolver){{prepare, GAP_SYMBOL_SERVER}, settings, PTHREAD_MUTEX_INITIALIZER};
    if (settings->debuginfod_urls.count)
        downloads_trim(settings);
}

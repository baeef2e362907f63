/* remote/symbols/local_files.c: tries a list of candidate paths for a module, and keeps the files that belong to it.
 *
 * A configured folder is searched by the module's path, by its base name and by its build id. A configured file is
 * tried first if its name matches the module's, and afterwards whatever its name. If the result has no DWARF, a
 * separate debug file is sought where GDB would look. A candidate must have the right build id or, if the profile gives
 * none, the right layout. */
#include "remote/symbols/local_files.h"

#include <libdeflate.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/gap.h"
#include "core/log.h"
#include "core/text.h"
#include "core/threads.h"
#include "remote/symbols/elf_lookup.h"

/* This folder is searched only for the debug files of a binary that was already found. */
#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

struct search {
    const struct symbol_settings *settings;
    const struct module *module;
    char module_path[PATH_MAX]; /* The module's path, or "" if it has "../" and so could lead out of a folder. */
    struct build_id build_id;   /* The module's build id or, if it has none, that of the first file that was kept. */
    struct module_files *files;
    char binary_path[PATH_MAX]; /* The real path of the first file with code. A debug link is relative to its folder. */
};

static bool is_folder(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static bool has_any(const struct search *search)
{
    return module_files_best(search->files)->is_open;
}

/* Hands `file` over to the search's results. */
static void keep_file(struct search *search, struct elf_file *file, const char *path)
{
    if (file->has_code && !search->files->binary.is_open && !realpath(path, search->binary_path))
        search->binary_path[0] = '\0';
    if (!*search->build_id.text)
        search->build_id = file->build_id;
    module_files_add(search->files, file);
}

/* With no build id, the first file with the right layout is accepted, unless the process says that its file has been
 * replaced since it was loaded. */
static bool is_of_module(const struct search *search, const struct elf_file *file)
{
    if (*search->build_id.text)
        return strcmp(file->build_id.text, search->build_id.text) == 0;
    return !has_any(search) && !text_ends_with(search->module->file, MAPPING_DELETED) &&
           elf_file_fits(file, search->module);
}

PRINTF_LIKE(2) static void try_path(struct search *search, const char *format, ...)
{
    char path[PATH_MAX];
    struct elf_file file;
    struct error ignored;
    va_list arguments;

    va_start(arguments, format);
    bool fits = vsnprintf(path, sizeof path, format, arguments) < (int)sizeof path;
    va_end(arguments);
    if (!fits || !elf_file_open(&file, path, &ignored))
        return;
    if (is_of_module(search, &file))
        keep_file(search, &file, path);
    elf_file_close(&file);
}

static void try_build_id(struct search *search, const char *folder)
{
    const char *id = search->build_id.text;

    if (!*id)
        return;
    try_path(search, "%s/.build-id/%.2s/%s.debug", folder, id, id + 2);
    try_path(search, "%s/.build-id/%.2s/%s", folder, id, id + 2);
}

static void search_folder(struct search *search, const char *folder)
{
    static const char *const endings[] = {"", ".debug"};
    const char *path = search->module_path;
    char real_folder[PATH_MAX];
    bool is_inside = realpath(folder, real_folder) && bytes_start_with(bytes_of(path), real_folder) &&
                     path[strlen(real_folder)] == '/';

    for (size_t i = 0; i < COUNT_OF(endings) && *path; i++) {
        if (is_inside)
            try_path(search, "%s%s", path, endings[i]);
        try_path(search, "%s/%s%s", folder, path, endings[i]);
        try_path(search, "%s/%s%s", folder, text_base_name(path), endings[i]);
    }
    try_build_id(search, folder);
}

/* Returns "libz" for libz.so.1.2, and "app" for app.debug. */
static struct bytes stem_of(const char *path)
{
    const char *name = text_base_name(path), *ending = strstr(name, ".so");

    ending = ending ? ending : strstr(name, ".debug");
    return (struct bytes){(const uint8_t *)name, ending ? (size_t)(ending - name) : strlen(name)};
}

/* Whether `path` is neither a shared library nor a special mapping such as [vdso]. */
static bool may_be_program(const char *path)
{
    return *path != '[' && !strstr(text_base_name(path), ".so");
}

/* A file that the user named on the command line for these very profiles is accepted on weaker evidence: the right name
 * with another layout, or a program of the right layout under another name. */
static bool is_plausible_match(const struct search *search, const struct elf_file *file, const char *path, bool by_name)
{
    const struct module *module = search->module;

    if (*search->build_id.text || has_any(search) || !search->settings->paths_are_for_these_profiles)
        return false;
    if (module_is_relative(module)) /* It has no layout to compare, so the user is trusted. */
        return by_name || (may_be_program(path) && may_be_program(module->file));
    if (!module->limit) /* The profile has no mappings, so only a file with fixed addresses is of use. */
        return file->is_fixed;
    if (!by_name)
        return may_be_program(path) && may_be_program(module->file) && elf_file_fits(file, module);
    if (!elf_file_fits(file, module))
        log_warning("%s is not laid out as %s was in the process; if it is another build, its symbols are wrong", path,
                    module->file);
    return true;
}

/* Tries a configured file. The first pass considers only files whose name matches the module's, and the second, with
 * `allows_other_name`, only the rest. */
static void try_named_file(struct search *search, const char *path, bool allows_other_name)
{
    bool by_name = bytes_equal(stem_of(path), stem_of(search->module_path));
    struct elf_file file;
    struct error ignored;

    if (by_name == allows_other_name || !elf_file_open(&file, path, &ignored))
        return;
    bool can_be_identified = by_name || *search->build_id.text;
    if ((can_be_identified && is_of_module(search, &file)) || is_plausible_match(search, &file, path, by_name))
        keep_file(search, &file, path);
    elf_file_close(&file);
}

static uint32_t crc_of(int fd)
{
    uint8_t block[64 * KIB];
    uint32_t crc = 0;
    ssize_t count;

    for (off_t at = 0; (count = pread(fd, block, sizeof block, at)) > 0; at += count)
        crc = libdeflate_crc32(crc, block, (size_t)count);
    return crc;
}

/* Tries the file that the binary's .gnu_debuglink section names. Without a build id, the link's CRC identifies it. */
static void try_debug_link(struct search *search, const char *folder, const char *subfolder)
{
    const struct elf_file *binary = &search->files->binary;
    char path[PATH_MAX];
    struct elf_file file;
    struct error ignored;

    snprintf(path, sizeof path, "%s/%s/%s", folder, subfolder, binary->debug_link);
    if (!*binary->debug_link || binary->detail == ELF_DWARF || !elf_file_open(&file, path, &ignored))
        return;
    if (*binary->build_id.text ? is_of_module(search, &file) : crc_of(file.fd) == binary->debug_link_crc)
        keep_file(search, &file, path);
    elf_file_close(&file);
}

static void find_debug_file(struct search *search)
{
    struct string_list paths = search->settings->paths;
    char *folder = search->binary_path, *slash = strrchr(folder, '/');

    if (slash) {
        *slash = '\0';
        try_debug_link(search, folder, "");
        try_debug_link(search, folder, ".debug");
        try_debug_link(search, SYSTEM_DEBUG_FOLDER, folder);
    }
    for (size_t i = 0; i < paths.count; i++) {
        try_debug_link(search, paths.items[i], "");
        try_build_id(search, paths.items[i]);
        try_path(search, "%s", paths.items[i]);
    }
    try_build_id(search, SYSTEM_DEBUG_FOLDER);
}

void local_files_find(const struct symbol_settings *settings, struct lookup *lookup, struct module_files *files)
{
    struct module *module = lookup->module;
    struct search search = {.settings = settings, .module = module, .files = files};
    struct bytes path = mapping_path(module->file);

    if (build_id_is_valid(module->build_id))
        snprintf(search.build_id.text, sizeof search.build_id.text, "%s", module->build_id);
    if (!strstr(module->file, "../"))
        snprintf(search.module_path, sizeof search.module_path, "%.*s", (int)path.size, path.data);
    for (size_t i = 0; i < settings->paths.count; i++) {
        if (is_folder(settings->paths.items[i]))
            search_folder(&search, settings->paths.items[i]);
        else
            try_named_file(&search, settings->paths.items[i], false);
    }
    for (size_t i = 0; i < settings->paths.count; i++)
        try_named_file(&search, settings->paths.items[i], true);
    if (has_any(&search) && module_files_best(files)->detail != ELF_DWARF)
        find_debug_file(&search);
    if (!*module->build_id)
        module->build_id = arena_printf(lookup->symbols_arena, "%s", search.build_id.text);
}

void local_files_find_shared(const struct symbol_settings *settings, struct module_files *files)
{
    struct module_files found = {0};
    struct search search = {settings, .build_id = module_files_best(files)->shared_debug_id, .files = &found};

    for (size_t i = 0; i < settings->paths.count; i++)
        try_build_id(&search, settings->paths.items[i]);
    try_build_id(&search, SYSTEM_DEBUG_FOLDER);
    files->shared_debug = found.debug;
    elf_file_close(&found.binary);
}

static bool prepare(struct resolver *resolver, struct lookup *lookup, struct error *err)
{
    const struct symbol_settings *settings = ((struct file_resolver *)resolver)->settings;
    struct module_files files = {0};

    ASSERT_MAY_BLOCK();
    local_files_find(settings, lookup, &files);
    local_files_find_shared(settings, &files);
    bool ok = !module_files_best(&files)->is_open || elf_lookup(&files, lookup, err) ||
              error_wrap(err, "the local file for %s", lookup->module->file);
    module_files_close(&files);
    return ok;
}

struct file_resolver file_resolver_make(const struct symbol_settings *settings)
{
    return (struct file_resolver){{prepare, GAP_SYMBOL_FILE}, settings};
}

/* remote/symbols/settings.c: the keys of the `symbols` section, and the rules that turn what a user wrote into the URLs
 * of debuginfod servers and symbol endpoints. */
#include "remote/symbols/settings.h"

#include <stdlib.h>

#include "core/scanner.h"
#include "core/text.h"

static bool check_urls(const void *field, struct error *err)
{
    const struct string_list *urls = field;
    struct arena arena = {0};
    bool ok = true;

    for (size_t i = 0; ok && i < urls->count; i++)
        ok = url_parse(urls->items[i], &arena, &(struct url){0}, err);
    arena_release(&arena);
    return ok;
}

#define AT(member) offsetof(struct symbol_settings, member)
const struct key symbol_settings_keys[] = {
    {"debuginfod", KEY_LIST, AT(debuginfod_urls), 0, SYMBOL_SOURCES_MAX_COUNT, .check = check_urls},
    {"paths", KEY_LIST, AT(paths), 0, SYMBOL_SOURCES_MAX_COUNT},
    {"timeout", KEY_DURATION, AT(timeout_ms)},
    {"miss_expiry", KEY_DURATION, AT(miss_expiry_ms)},
    {"cache_path", KEY_TEXT, AT(cache_path)},
    {"cache_size", KEY_SIZE, AT(cache_bytes), MIB},
    {"max_file_size", KEY_SIZE, AT(max_file_bytes), KIB},
    {0},
};

static struct string_list read_environment(struct arena *arena)
{
    const char *value = getenv("DEBUGINFOD_URLS");
    struct bytes text = bytes_of(value ? value : "");
    ARRAY(const char *) urls = {0};

    while (!scan_end(&text)) {
        struct bytes word = scan_word(&text);
        /* libdebuginfod also takes file:// and "ima:" directives, which are not for us. */
        if (!bytes_start_with(word, "file:") && !bytes_start_with(word, "ima:"))
            array_add(arena, &urls, arena_printf(arena, "%.*s", (int)word.size, word.data));
    }
    return (struct string_list){urls.items, urls.count};
}

/* A final slash would make the request's path start with two, and debuginfod would then answer with its banner. */
static const char *without_last_slashes(const char *url, struct arena *arena)
{
    size_t length = strlen(url);

    while (length && url[length - 1] == '/')
        length--;
    return arena_printf(arena, "%.*s", (int)length, url);
}

bool symbol_settings_complete(struct symbol_settings *settings, bool reads_environment, struct arena *arena,
                              struct error *err)
{
    bool is_from_environment = reads_environment && !settings->debuginfod_urls.count;
    struct string_list given = is_from_environment ? read_environment(arena) : settings->debuginfod_urls;
    const char **urls = arena_array(arena, 2 * given.count, sizeof *urls);

    if (MAX(given.count, settings->paths.count) > SYMBOL_SOURCES_MAX_COUNT)
        return error_set(err, ERROR_INPUT, "there can be at most %d debuginfod servers, and as many paths",
                         SYMBOL_SOURCES_MAX_COUNT);
    if (!urls)
        return arena_error(arena, err);
    settings->debuginfod_urls = (struct string_list){urls, given.count};
    settings->debuginfod_shown = (struct string_list){urls + given.count, given.count};
    for (size_t i = 0; given.items && i < given.count; i++) {
        struct url url;
        if (!url_parse(given.items[i], arena, &url, err))
            return error_wrap(err, "%s", is_from_environment ? "DEBUGINFOD_URLS" : "debuginfod");
        urls[i] = without_last_slashes(url_without_query(&url, url.path, arena), arena);
        urls[given.count + i] = url.shown;
    }
    return arena_check(arena, err);
}

static struct symbol_endpoint endpoint_at(const struct url *url, const char *path, bool is_guess, struct arena *arena)
{
    struct symbol_endpoint endpoint = {url_without_query(url, path, arena), "", is_guess};
    struct url parsed;
    struct error ignored;

    if (url_parse(endpoint.url, arena, &parsed, &ignored))
        endpoint.shown = parsed.shown;
    return endpoint;
}

/* Servers in the style of gperftools and Go have /pprof/symbol. Those with /profilez and the like have /symbolz. */
struct symbol_endpoint symbol_endpoint_beside(const struct url *url, const char *path, struct arena *arena)
{
    int folder_length = (int)(text_base_name(path) - path);

    return endpoint_at(
        url, arena_printf(arena, "%.*s%s", folder_length, path, strstr(path, "/pprof/") ? "symbol" : "symbolz"), true,
        arena);
}

bool symbol_endpoint_parse(const char *text, struct arena *arena, struct symbol_endpoint *endpoint, struct error *err)
{
    struct url url;

    if (!url_parse(text, arena, &url, err))
        return false;
    const char *path = strcmp(url.path, "/") == 0           ? "/debug/pprof/"
                       : text_ends_with(url.path, "/pprof") ? arena_printf(arena, "%s/", url.path)
                                                            : url.path;
    /* Profiles are under /pprof/, or have names such as /heapz and /profilez. */
    bool is_beside = !strstr(text_base_name(path), "symbol") &&
                     (strstr(path, "/pprof/") || text_ends_with(path, "/") || text_ends_with(path, "z"));
    *endpoint = is_beside ? symbol_endpoint_beside(&url, path, arena) : endpoint_at(&url, path, false, arena);
    endpoint->is_guess = false;
    return arena_check(arena, err);
}

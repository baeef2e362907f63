/* query/function_names.c: matches a name against the shapes of Go, Java and C++ names, in that order. A profile does
 * not say which language a function is in, so the first shape that fits decides. */
#include "query/function_names.h"

#include <ctype.h>

#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define ANONYMOUS_NAMESPACE "(anonymous namespace)::"

static struct bytes span(const char *start, const char *end)
{
    return (struct bytes){(const uint8_t *)start, (size_t)(end - start)};
}

/* In Go, "shop/v3.Open" is in package shop. Such version suffixes start at v2. */
static const char *without_module_version(const char *name, struct arena *arena)
{
    for (const char *version = name; (version = strstr(version, "/v")); version++) {
        size_t digits = strspn(version + 2, "0123456789");
        const char *rest = version + 2 + digits;
        if (digits && version[2] != '0' && (digits > 1 || version[2] != '1') && (*rest == '.' || *rest == '/'))
            return arena_printf(arena, "%.*s%s", (int)(version - name), name, rest);
    }
    return name;
}

/* Each shorten_*() function returns the part to keep, which is empty if the name is not of its language. */

/* "net/http.(*Server).Serve" becomes "http.(*Server).Serve". */
static struct bytes shorten_go(const char *name)
{
    const char *kept = NULL, *end = name + strlen(name);

    for (size_t length; (length = strspn(name, WORD "-.")) && name[length] == '/';) {
        name += length + 1;
        const char *dot = *name && *name != '.' ? strchr(name, '.') : NULL;
        if (dot && dot[1])
            kept = name;
    }
    return kept ? span(kept, end) : (struct bytes){0};
}

/* "org.shop.Cart.add(int)" becomes "Cart.add". */
static struct bytes shorten_java(const char *name)
{
    while (islower((unsigned char)*name) && name[strspn(name, WORD)] == '.')
        name += strspn(name, WORD) + 1;

    const char *method = name + strspn(name, WORD "$");
    if (!isupper((unsigned char)*name) || *method++ != '.')
        return (struct bytes){0};
    size_t length = 0;
    if (islower((unsigned char)*method))
        length = strspn(method, WORD "$");
    else if (bytes_start_with(bytes_of(method), "<init>"))
        length = strlen("<init>");
    return length && (!method[length] || method[length] == '(') ? span(name, method + length) : (struct bytes){0};
}

/* Returns what follows a leading "word::", or NULL if the name does not start that way. */
static const char *after_scope(const char *name)
{
    size_t length = strspn(name, WORD);

    return length && name[length] == ':' && name[length + 1] == ':' ? name + length + 2 : NULL;
}

/* "shop::db::Table::find<int>(int)" becomes "Table::find<int>". A class is known by its capital letter. */
static struct bytes shorten_cpp(const char *name)
{
    struct bytes kept = {0};

    for (const char *class = after_scope(name), *method; class && (method = after_scope(class)); class = method) {
        const char *word = method + (*method == '~'), *end = word + strspn(word, WORD);
        if (!isupper((unsigned char)class[strspn(class, "_")]) || end == word)
            continue;
        const char *last_bracket = *end == '<' ? strrchr(end, '>') : NULL;
        kept = span(class, last_bracket ? last_bracket + 1 : end);
    }
    return kept;
}

const char *function_short_name(const char *name, struct arena *arena)
{
    static struct bytes (*const languages[])(const char *) = {shorten_go, shorten_java, shorten_cpp};

    if (bytes_start_with(bytes_of(name), ANONYMOUS_NAMESPACE))
        name += strlen(ANONYMOUS_NAMESPACE);
    name = without_module_version(name, arena);
    for (size_t i = 0; i < COUNT_OF(languages); i++) {
        struct bytes kept = languages[i](name);
        if (kept.size)
            return arena_printf(arena, "%.*s", (int)kept.size, (const char *)kept.data);
    }
    return name;
}

static size_t separator_length(const char *at)
{
    return at[0] == '.' ? 1 : at[0] == ':' && at[1] == ':' ? 2 : 0;
}

struct bytes function_package(const char *name)
{
    struct bytes package = span(name, name);

    for (const char *word = name; word; word = strchr(word, '/') ? strchr(word, '/') + 1 : NULL) {
        const char *end = word + strspn(word, WORD);
        if (end > word && separator_length(end))
            package = span(name, end);
    }
    return package;
}

const char *function_name_tail(const char *name)
{
    for (; *name; name++)
        if (separator_length(name))
            return name[separator_length(name)] ? name + separator_length(name) : NULL;
    return NULL;
}

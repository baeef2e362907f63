/* core/selector.c: a selector is parsed into a list of matchers, each a key, a comparison and a value. A series matches
 * if all of them hold. The parsing functions advance `*at` past what they accept. */
#include "core/selector.h"

#include <ctype.h>
#include <pthread.h>
#include <stdlib.h>

#include "core/labels.h"
#include "core/regex.h"

struct matcher {
    const char *key, *value;
    struct regex *regex; /* If this is NULL, the label is compared with `value`. */
    bool negated, is_deferred;
};

struct selector {
    pthread_mutex_t mutex; /* A regular expression keeps the state of its match. */
    struct arena arena;
    struct matcher matchers[SELECTOR_MAX_MATCHERS];
    size_t count;
};

/* These are tried in order, so "=~" must come before "=". */
static const struct comparison {
    const char *text;
    bool negated, is_regex;
} comparisons[] = {{"=~", false, true}, {"!~", true, true}, {"!=", true, false}, {"=", false, false}};

/* Accepts `token`, with any blanks around it. */
static bool take(const char **at, const char *token)
{
    *at += strspn(*at, " \t\n");
    if (strncmp(*at, token, strlen(token)) != 0)
        return false;
    *at += strlen(token);
    *at += strspn(*at, " \t\n");
    return true;
}

/* Accepts text in quotes, or bare text up to one of `stops`. Returns NULL if there is neither. In quotes, a backslash
 * escapes the quote and itself. Any other backslash is kept, so that regular expressions need no doubled ones. */
static const char *take_text(const char **at, const char *stops, struct arena *arena)
{
    const char *next = *at;
    byte_array text = {0};

    if (*next != '"' && *next != '\'') {
        size_t length = strcspn(next, stops);
        *at += length;
        return length ? arena_copy(arena, (struct bytes){(const uint8_t *)next, length}) : NULL;
    }
    for (next++; *next != **at; next++) {
        if (!*next)
            return NULL;
        if (next[0] == '\\' && (next[1] == **at || next[1] == '\\'))
            next++;
        byte_array_append(arena, &text, next, 1);
    }
    *at = next + 1;
    return arena_copy(arena, byte_array_view(&text));
}

static bool parse_matcher(struct selector *selector, const char **at, struct error *err)
{
    if (selector->count == SELECTOR_MAX_MATCHERS)
        return error_set(err, ERROR_INPUT, "more than %d conditions", SELECTOR_MAX_MATCHERS);

    struct matcher *matcher = &selector->matchers[selector->count++];
    matcher->key = take_text(at, "=!~,{} \t\n", &selector->arena);
    if (!matcher->key)
        return error_set(err, ERROR_INPUT, "expected a label's name at \"%s\"", *at);

    const struct comparison *comparison = comparisons;
    while (!take(at, comparison->text))
        if (++comparison == comparisons + COUNT_OF(comparisons))
            return error_set(err, ERROR_INPUT, "expected =, !=, =~ or !~ after \"%s\"", matcher->key);
    matcher->negated = comparison->negated;
    /* "==" is a mistake, and must not be read as "=" and a value that starts with "=". */
    matcher->value = **at == '=' ? NULL : take_text(at, ",} \t\n", &selector->arena);
    if (!matcher->value)
        return error_set(err, ERROR_INPUT, "expected a value in quotes after \"%s%s\"", matcher->key, comparison->text);
    if (!comparison->is_regex)
        return true;
    matcher->regex = regex_compile(matcher->value, REGEX_WHOLE, err);
    return matcher->regex;
}

static bool parse_matchers(struct selector *selector, const char *at, struct error *err)
{
    bool has_braces = take(&at, "{");

    while (*at && *at != '}') {
        if (!parse_matcher(selector, &at, err))
            return false;
        if (!take(&at, ","))
            break;
    }
    if (has_braces && !take(&at, "}") && !*at)
        return error_set(err, ERROR_INPUT, "the closing } is missing");
    if (*at)
        return error_set(err, ERROR_INPUT, "expected a comma at \"%s\"", at);
    return arena_check(&selector->arena, err);
}

struct selector *selector_parse(const char *text, struct error *err)
{
    struct selector *selector = calloc(1, sizeof *selector);

    if (!selector) {
        error_errno(err, "selector");
        return NULL;
    }
    pthread_mutex_init(&selector->mutex, NULL);
    if (parse_matchers(selector, text, err))
        return selector;
    selector_free(selector);
    return NULL;
}

/* The caller holds the mutex. */
static bool holds(const struct matcher *matcher, const char *value)
{
    bool found = matcher->regex ? regex_matches(matcher->regex, bytes_of(value)) : strcmp(value, matcher->value) == 0;

    return found != matcher->negated;
}

bool selector_matches(struct selector *selector, const struct origin *origin)
{
    if (!selector)
        return true;

    struct series_labels labels;
    bool has_memory = series_labels_open(&labels, origin), matches = true;

    pthread_mutex_lock(&selector->mutex);
    if (!has_memory)
        selector->arena.failure = ARENA_OUT_OF_MEMORY;
    for (size_t i = 0; matches && i < selector->count; i++) {
        const struct matcher *matcher = &selector->matchers[i];
        const char *value = series_labels_get(&labels, matcher->key);
        matches = !value || matcher->is_deferred || holds(matcher, value);
    }
    pthread_mutex_unlock(&selector->mutex);
    series_labels_close(&labels);
    return matches;
}

bool selector_check(struct selector *selector, struct error *err)
{
    if (!selector)
        return true;
    for (size_t i = 0; i < selector->count; i++)
        if (!regex_check(selector->matchers[i].regex, err))
            return false;
    pthread_mutex_lock(&selector->mutex);
    bool had_memory = arena_check(&selector->arena, err);
    selector->arena.failure = ARENA_OK; /* The next match may have memory again. */
    pthread_mutex_unlock(&selector->mutex);
    return had_memory;
}

void selector_free(struct selector *selector)
{
    if (!selector)
        return;
    for (size_t i = 0; i < selector->count; i++)
        regex_free(selector->matchers[i].regex);
    arena_release(&selector->arena);
    pthread_mutex_destroy(&selector->mutex);
    free(selector);
}

void selector_rename_key(struct selector *selector, const char *from, const char *to)
{
    for (size_t i = 0; selector && i < selector->count; i++)
        if (strcmp(selector->matchers[i].key, from) == 0)
            selector->matchers[i].key = to;
}

bool selector_settle_key(struct selector *selector, const char *key, const char *value, bool *all_hold,
                         struct error *err)
{
    for (size_t i = selector ? selector->count : 0; i-- > 0;) {
        struct matcher *matcher = &selector->matchers[i];
        if (strcmp(matcher->key, key) != 0)
            continue;
        *all_hold &= holds(matcher, value);
        if (!regex_check(matcher->regex, err))
            return false;
        regex_free(matcher->regex);
        memmove(matcher, matcher + 1, (--selector->count - i) * sizeof *matcher);
    }
    return true;
}

const char *selector_key(const struct selector *selector, size_t index)
{
    return selector && index < selector->count ? selector->matchers[index].key : NULL;
}

const char *selector_service(const struct selector *selector)
{
    for (size_t i = 0; selector && i < selector->count; i++) {
        const struct matcher *matcher = &selector->matchers[i];
        if (strcmp(matcher->key, "service") == 0 && !matcher->regex && !matcher->negated)
            return matcher->value;
    }
    return NULL;
}

struct string_list selector_named_values(const struct selector *selector, size_t index, struct arena *arena)
{
    const struct matcher *matcher = &selector->matchers[index];
    ARRAY(const char *) values = {0};

    for (const char *start = matcher->value, *end; !matcher->negated; start = end + 1) {
        for (end = start; isalnum((unsigned char)*end);)
            end++;
        if (end == start || (*end && (*end != '|' || !matcher->regex)))
            break;
        array_add(arena, &values, arena_printf(arena, "%.*s", (int)(end - start), start));
        if (!*end)
            return (struct string_list){values.items, values.count};
    }
    return (struct string_list){0};
}

void selector_defer(struct selector *selector, size_t index, bool is_deferred)
{
    selector->matchers[index].is_deferred = is_deferred;
}

bool selector_is_deferred(const struct selector *selector, size_t index)
{
    return selector->matchers[index].is_deferred;
}

bool selector_has_deferred_keys(const struct selector *selector)
{
    for (size_t i = 0; selector && i < selector->count; i++)
        if (selector->matchers[i].is_deferred)
            return true;
    return false;
}

bool selector_matches_deferred(struct selector *selector, const char *(*value_of)(const void *context, const char *key),
                               const void *context)
{
    bool matches = true;

    if (!selector)
        return true;
    pthread_mutex_lock(&selector->mutex);
    for (size_t i = 0; matches && i < selector->count; i++) {
        const struct matcher *matcher = &selector->matchers[i];
        matches = !matcher->is_deferred || holds(matcher, value_of(context, matcher->key));
    }
    pthread_mutex_unlock(&selector->mutex);
    return matches;
}

/* core/regex.c: wraps PCRE2. A pattern can take exponential time, so each match has limits on its steps and its memory.
 * The first match that hits a limit makes all later ones return at once. */
#include "core/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdio.h>
#include <stdlib.h>

#define MATCH_MAX_STEPS 200000
#define MATCH_MAX_HEAP_KIB 4096

struct regex {
    pcre2_code *code;
    pcre2_match_data *match;
    pcre2_match_context *limits;
    bool hit_limit;
    char pattern[64]; /* The start of the pattern, for error messages. */
};

struct regex *regex_compile(const char *pattern, enum regex_anchor anchor, struct error *err)
{
    uint32_t options = PCRE2_UTF | PCRE2_MATCH_INVALID_UTF;
    struct regex *regex = calloc(1, sizeof *regex);
    PCRE2_SIZE offset;
    int code;

    if (!regex) {
        error_errno(err, "regular expression");
        return NULL;
    }
    if (anchor == REGEX_WHOLE)
        options |= PCRE2_ANCHORED | PCRE2_ENDANCHORED;
    snprintf(regex->pattern, sizeof regex->pattern, "%s", pattern);
    regex->code = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, options, &code, &offset, NULL);
    regex->match = pcre2_match_data_create(1, NULL);
    regex->limits = pcre2_match_context_create(NULL);
    if (!regex->code) {
        PCRE2_UCHAR cause[128];
        pcre2_get_error_message(code, cause, sizeof cause);
        error_set(err, ERROR_INPUT, "regular expression \"%s\": %s, at character %zu", regex->pattern, cause, offset);
    } else if (!regex->match || !regex->limits) {
        error_set(err, ERROR_SYSTEM, "out of memory");
    } else {
        pcre2_set_match_limit(regex->limits, MATCH_MAX_STEPS);
        pcre2_set_heap_limit(regex->limits, MATCH_MAX_HEAP_KIB);
        return regex;
    }
    regex_free(regex);
    return NULL;
}

bool regex_matches(struct regex *regex, struct bytes text)
{
    if (regex->hit_limit)
        return false;
    int result = pcre2_match(regex->code, text.data, text.size, 0, 0, regex->match, regex->limits);
    regex->hit_limit = result < 0 && result != PCRE2_ERROR_NOMATCH;
    return result >= 0;
}

bool regex_check(const struct regex *regex, struct error *err)
{
    return !regex || !regex->hit_limit ||
           error_set(err, ERROR_INPUT, "regular expression \"%s\" takes too many steps to match; simplify it",
                     regex->pattern);
}

void regex_free(struct regex *regex)
{
    if (!regex)
        return;
    pcre2_match_context_free(regex->limits);
    pcre2_match_data_free(regex->match);
    pcre2_code_free(regex->code);
    free(regex);
}

/* core/regex.h: regular expressions (PCRE2) with a bounded cost for each match. One thread at a time may use a
 * regex. */
#pragma once

#include "core/bytes.h"
#include "core/error.h"

enum regex_anchor { REGEX_ANYWHERE, REGEX_WHOLE };

struct regex;

/* The caller owns the result. Returns NULL and sets `err` on failure. */
struct regex *regex_compile(const char *pattern, enum regex_anchor anchor, struct error *err);
/* Once a match has taken too many steps, it and all later matches return false, and regex_check() fails. */
bool regex_matches(struct regex *regex, struct bytes text);
/* Call this after matching, to learn whether the answers can be trusted. Accepts NULL. */
bool regex_check(const struct regex *regex, struct error *err);
void regex_free(struct regex *regex); /* Accepts NULL. */

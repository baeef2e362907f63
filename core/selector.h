/* core/selector.h: chooses series by their labels, as in {env="prod",instance=~"a.*"}.
 *
 * The operators are Prometheus's: = != =~ !~. A regular expression must match the whole value, and a missing label
 * has the empty value. "service" and "instance" can be used like labels. */
#pragma once

#include "core/profile.h"

#define SELECTOR_MAX_MATCHERS 32

struct selector;

/* The caller owns the result. The braces are optional. Returns NULL and sets `err` on failure. */
struct selector *selector_parse(const char *text, struct error *err);

/* A NULL selector matches everything. Only selector_named_values(), selector_defer() and selector_is_deferred() do not
 * accept one. */

/* If the origin's `labels` are NULL, which means unknown, only conditions on the service and the instance are tested.
 * Several threads may call this at once. */
bool selector_matches(struct selector *selector, const struct origin *origin);
/* Fails if an answer of selector_matches() may have been wrong: because memory ran out since the last check, or because
 * a regular expression has ever hit its limit. */
bool selector_check(struct selector *selector, struct error *err);
/* Applies the conditions on the key `from` to the key `to`, which is borrowed. */
void selector_rename_key(struct selector *selector, const char *from, const char *to);
/* Removes the conditions on `key`, which is known to have `value`. Clears `all_hold` if one of them is false. */
bool selector_settle_key(struct selector *selector, const char *key, const char *value, bool *all_hold,
                         struct error *err);
void selector_free(struct selector *selector);

/* Returns the key of the condition at `index`, or NULL past the last. */
const char *selector_key(const struct selector *selector, size_t index);
/* Returns the only service that can match, or NULL if no condition names one. */
const char *selector_service(const struct selector *selector);

/* Returns the only values for which the condition at `index` holds, in `arena`, if it names them as words of letters
 * and digits: with =, or with =~ and "|" between them. Otherwise the list is empty. */
struct string_list selector_named_values(const struct selector *selector, size_t index, struct arena *arena);

/* A deferred condition is about samples, and not about series. selector_matches() leaves it out, and
 * selector_matches_deferred() tests it, with the values that `value_of` gives. `index` is that of a condition. */
void selector_defer(struct selector *selector, size_t index, bool is_deferred);
bool selector_is_deferred(const struct selector *selector, size_t index);
bool selector_has_deferred_keys(const struct selector *selector);
bool selector_matches_deferred(struct selector *selector, const char *(*value_of)(const void *context, const char *key),
                               const void *context);

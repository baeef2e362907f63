/* core/labels.h: a series' labels are a JSON object of strings, in one canonical spelling, so equal sets are equal
 * text. */
#pragma once

#include <jansson.h>

#include "core/arena.h"

#define LABELS_NONE "{}"
#define LABELS_MAX_COUNT 32
#define LABEL_MAX_BYTES 256
/* What a label value or a thread name becomes when there are too many. */
#define LABEL_OTHER "[other]"

/* Checks a name that a person gave to a service, an instance or a label: not empty, short, and valid text. */
bool labels_check_name(const char *name, struct error *err);
/* Adds a label that a person gave. Refuses a bad or repeated one, and one too many. */
bool labels_add(json_t *labels, const char *key, const char *value, struct error *err);
/* Checks keys that a person gave, as labels_add() would. */
bool labels_check_keys(struct string_list keys, struct error *err);
/* The canonical text, in `arena`. If that fails, or `labels` is NULL, the arena says so and this is LABELS_NONE. */
const char *labels_format(struct arena *arena, const json_t *labels);
/* The caller owns the result, which is NULL if memory runs out. */
json_t *labels_parse(const char *text);
/* The value under `key`, or "" if there is none. */
const char *labels_get(const json_t *labels, const char *key);

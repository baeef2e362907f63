/* core/labels.h: the labels of a series. They are a JSON object of strings, always written in one canonical form, so
 * equal sets of labels are equal text and can be compared and stored as one string. */
#pragma once

#include <jansson.h>

#include "core/arena.h"

#define LABELS_NONE "{}"
#define LABELS_MAX_COUNT 32
/* These two are Pyroscope's limits. The names of services and instances count as values. */
#define LABEL_KEY_MAX_BYTES 1024
#define LABEL_VALUE_MAX_BYTES 2048
#define LABEL_MAX_BYTES 256 /* The value of a sample label is cut to this length. */
/* What a label value or a thread name becomes when there are too many. */
#define LABEL_OTHER "[other]"
/* The name of a virtual thread ends in this, or is only this. */
#define THREAD_VIRTUAL "[virtual]"
/* This label tells apart the gauges of processes that push from one address and name no instance. */
#define LABEL_PROCESS "process"

/* Checks a name that a person gave to a service, an instance or the like: not empty, short, and valid text. */
bool labels_check_name(const char *name, struct error *err);
/* Adds a label that a person gave. Refuses a bad or repeated one, and one that makes the set too large. */
bool labels_add(json_t *labels, const char *key, const char *value, struct error *err);
/* Checks keys that a person gave, as labels_add() would. */
bool labels_check_keys(struct string_list keys, struct error *err);
/* Returns the canonical text, in `arena`. If that fails, or if `labels` is NULL, the arena records a failure and the
 * result is LABELS_NONE. */
const char *labels_format(struct arena *arena, const json_t *labels);
/* The caller frees the result with json_decref(). It is NULL if `text` is not JSON or memory runs out. */
json_t *labels_parse(const char *text);
/* The value under `key`, or "" if there is none. */
const char *labels_get(const json_t *labels, const char *key);

/* Where the data of a series comes from. The strings are borrowed. */
struct origin {
    const char *service;
    const char *instance;
    const char *labels; /* They are in the canonical text of labels_format(). */
};

/* The labels of a series, parsed once so that several can be looked up. The service and the instance count as
 * labels. */
struct series_labels {
    struct origin origin;
    json_t *others; /* This object has all labels but those two. */
};

/* Borrows the strings of `origin`. Returns false if memory runs out. Call series_labels_close() in either case. */
bool series_labels_open(struct series_labels *labels, const struct origin *origin);
/* The value under `key`, or "" if the series lacks that label. It is valid until series_labels_close(). If the origin's
 * `labels` were NULL, which means unknown, this is NULL for every key but "service" and "instance". */
const char *series_labels_get(const struct series_labels *labels, const char *key);
void series_labels_close(struct series_labels *labels);

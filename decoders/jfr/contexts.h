/* decoders/jfr/contexts.h: the labels that Pyroscope's Java SDK sends beside a recording. Each sample of the recording
 * has the id of a context, and a context is a list of labels, whose keys and values are ids of strings.
 *
 * A struct that is all zeros is empty. It lives in the arena that it is given, where a failure shows. */
#pragma once

#include "core/table.h"

struct context_label {
    uint64_t key, value;
};

struct jfr_contexts {
    TABLE(struct context_string) strings;
    TABLE(struct context) contexts;
    ARRAY(struct context_label) labels;
};

/* Borrows `text`. */
void jfr_contexts_add_string(struct jfr_contexts *contexts, uint64_t id, const char *text, struct arena *arena);
/* The labels of one context must be added in a row. */
void jfr_contexts_add_label(struct jfr_contexts *contexts, uint64_t context, struct context_label label,
                            struct arena *arena);

/* Returns "" if no string has that id. */
const char *jfr_contexts_string(const struct jfr_contexts *contexts, uint64_t id);
/* Gives label number `index` of a context, or returns false past the last. */
bool jfr_contexts_label(const struct jfr_contexts *contexts, uint64_t context, size_t index, const char **key,
                        const char **value);

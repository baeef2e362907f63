/* decoders/pprof/attributes.h: turns the labels of a pprof sample into its set of attributes. It is private to this
 * folder. Failures show in the scratch arena, or in that of the profile's strings. */
#pragma once

#include "core/attributes.h"
#include "decoders/pprof/reader.h"

/* The values of a sample for each key that is kept, as ids in `values`, or 0. */
struct attribute_values {
    uint32_t ids[ATTRIBUTES_MAX_COUNT];
};

struct known_attributes {
    struct attribute_values key;
    uint32_t set;
};

/* What is done with the labels that have one key. It is cached for each string of the file. */
struct key_use {
    bool is_known, may_be_id;
    uint8_t place; /* The key's index in `keys`, or `key_count` if the key is not kept. */
};

/* Start with the first three members set. They are borrowed. */
struct pprof_attributes {
    const struct pprof_index *index;
    struct string_table *strings; /* These are the profile's, and get the sets. */
    struct arena *scratch;

    const char *keys[ATTRIBUTES_MAX_COUNT];
    size_t key_count;
    struct string_table values;
    TABLE(struct known_attributes) known;
    /* Each of these has an entry for each string of the file, which is 0 until it is needed. */
    struct key_use *uses;
    uint32_t *forwarded; /* The id, plus 1, of the set of attributes whose text the string is. */
};

/* Keeps the labels with this key from now on. It borrows the key, and accepts NULL. */
void pprof_attributes_keep(struct pprof_attributes *attributes, const char *key);
/* Returns the set of a sample whose labels refer only to strings that the file has. */
uint32_t pprof_attributes_of_sample(struct pprof_attributes *attributes, const struct pprof_sample *sample);
/* Returns the set that another Stackwell has written as that string of the file, within the limits of any other set. */
uint32_t pprof_attributes_forwarded(struct pprof_attributes *attributes, int64_t string);

/* Returns the id in `values` of a label's value as text, or 0 if it has none. */
uint32_t pprof_label_value(const struct pprof_index *index, const struct pprof_label *label,
                           struct string_table *values);

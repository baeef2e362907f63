/* decoders/otlp/dictionary.h: builds the dictionary of an OTLP message from a call tree. An entry is added when a
 * sample first needs it, so the dictionary has only what is used. It is private to this folder. All of it lives in one
 * arena, where a failure shows, and it borrows the tree's strings. */
#pragma once

#include "core/profile.h"
#include "decoders/otlp/request.h"

/* An entry's position is its id in one of these tables. Each table gets its empty entry first. */
struct dictionary_entry {
    struct entry_key {
        uint32_t words[4];
    } key;
    void *message;
};

typedef TABLE(struct dictionary_entry) entry_table;

struct otlp_dictionary {
    const struct call_tree *tree;
    struct arena *arena;
    struct string_table strings;
    entry_table mappings, locations, functions, links, attributes, stacks;
    entry_table chains;   /* These identify the chains of frames that share a location. */
    entry_table contexts; /* Each has a sample with the attributes and the link of one thread and set. */
};

/* Returns false if the arena fails. */
bool otlp_dictionary_init(struct otlp_dictionary *dictionary, const struct call_tree *tree, struct arena *arena);
/* Each of these returns a position. */
int32_t otlp_dictionary_string(struct otlp_dictionary *dictionary, const char *text);
int32_t otlp_dictionary_attribute(struct otlp_dictionary *dictionary, const char *key, const char *value);
/* Gives `out` the stack, the attributes and the link of a sample of the tree. */
void otlp_dictionary_describe(struct otlp_dictionary *dictionary, const struct sample *sample, Otlp__Sample *out);
/* Returns the message, or NULL if the arena has failed. Nothing may be added afterwards. */
Otlp__Dictionary *otlp_dictionary_finish(struct otlp_dictionary *dictionary);

/* Returns a value that borrows `text`, or NULL if the arena fails. */
Otlp__AnyValue *otlp_text_value(const char *text, struct arena *arena);

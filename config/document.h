/* config/document.h: fills structures from YAML, by tables of keys. Private to this folder. */
#pragma once

#include <yaml.h>

#include "core/arena.h"

struct document {
    yaml_document_t yaml;
    struct arena *arena; /* Takes the values. */
    size_t error_line;   /* Of the innermost node that failed, from 1. */
};

struct key;
typedef bool parse_function(struct document *document, yaml_node_t *node, const struct key *key, void *field,
                            struct error *err);

/* A table of keys ends with one that has no name. */
struct key {
    const char *name;
    parse_function *parse;
    size_t offset;
    int64_t least, most;    /* Of a number, or of the length of a list. */
    const struct key *keys; /* Of a section. */
};

/* Call document_release() only if this succeeds. */
bool document_load(struct document *document, struct bytes text, struct arena *arena, struct error *err);
void document_release(struct document *document);
/* Remembers the line of `node`, unless a deeper one is known. Returns false. */
bool document_mark_error(struct document *document, const yaml_node_t *node);
/* True for "key:" with nothing after it. */
bool document_is_null(const yaml_node_t *node);
bool document_read_keys(struct document *document, yaml_node_t *node, const struct key *keys, void *object,
                        struct error *err);

/* The type of the field follows each. */
parse_function parse_text;        /* const char * */
parse_function parse_name;        /* const char * */
parse_function parse_boolean;     /* bool */
parse_function parse_integer;     /* int64_t */
parse_function parse_duration;    /* int64_t, in milliseconds */
parse_function parse_size;        /* int64_t, in bytes */
parse_function parse_list;        /* struct string_list; one value is a list of one */
parse_function parse_label_names; /* struct string_list */
parse_function parse_labels;      /* const char *, as labels_format() writes them */
parse_function parse_section;     /* the object that `keys` describes */

/* core/schema.h: describes a struct of settings as a table of keys.
 *
 * Each module declares the keys of its own settings, without knowing about YAML. config/ fills a struct from a file by
 * its table, and compares two structs by the same table. A new key is therefore read, and noticed at a reload, with no
 * further code. */
#pragma once

#include "core/arena.h"

/* How a key's value is written, and the type of the field that receives it. */
enum key_type {
    KEY_TEXT = 1,       /* const char *, which may not be empty. */
    KEY_LINE,           /* The same, with no control character. No message shows it, so it may be a secret. */
    KEY_NAME,           /* The same, fit to name a service or an instance. */
    KEY_SELECTOR,       /* The same, in the syntax of core/selector.h. */
    KEY_LABELS,         /* const char *, as labels_format() writes a set of labels. */
    KEY_BOOLEAN,        /* bool */
    KEY_INTEGER,        /* int64_t, from `least` to `most`. */
    KEY_DURATION,       /* int64_t, in milliseconds, above 0. */
    KEY_SIZE,           /* int64_t, in bytes, at least `least`. */
    KEY_LIST,           /* struct string_list, of `least` to `most` items. A single value is a list of one. */
    KEY_LABEL_NAMES,    /* The same, of names that are fit for labels. */
    KEY_ATTRIBUTE_KEYS, /* The same, of keys that attributes_check_keys() accepts. */
    KEY_HEADERS,        /* struct string_list, of up to `most` HTTP headers, each as "Name: value". */
    KEY_SECTION,        /* A struct that `keys` describes, whose keys are nested under this one. */
    KEY_GROUP,          /* The same, but its keys stand among those of this table. The row's name is not used. */
    KEY_ITEMS,          /* A list of structs that `keys` describes. `items` says what becomes of each. */
};

/* What is done with each item of a KEY_ITEMS. */
struct item_type {
    size_t size;
    const void *defaults; /* The item starts as a copy of this, or as zeros if this is NULL. */
    const char *example;  /* An item's first key with a value, such as "url: URL", for error messages. */
    bool may_be_null;     /* The key may stand with nothing after it, which means no items. */
    /* Validates `item` and adds it to `field`. That field is, or starts with, an ARRAY of the items that were kept. */
    bool (*add)(void *field, void *item, struct arena *arena, struct error *err);
};

/* One row of a table of keys. A table ends with a row that has no name. */
struct key {
    const char *name;
    enum key_type type;
    size_t offset;       /* The place of the field in the struct that the table describes. */
    int64_t least, most; /* These bound a number or the length of a list, where the type says so. */
    const struct key *keys;
    /* A KEY_GROUP may have this in the place of `keys`, to take in several tables. It is called with 0, 1 and so on
     * until it returns NULL. */
    const struct key *(*each_table)(size_t index);
    const struct item_type *items;
    bool (*check)(const void *field, struct error *err); /* Unless it is NULL, it validates the value once read. */
    bool needs_restart;                                  /* A reload cannot put a change of this key into effect. */
};

/* Table number `index` of a section or a group, or NULL past the last. */
static inline const struct key *key_table(const struct key *key, size_t index)
{
    if (key->each_table)
        return key->each_table(index);
    return index == 0 ? key->keys : NULL;
}

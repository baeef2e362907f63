/* decoders/jfr/pools.h: the constants of one chunk. Checkpoints are kept as they came, with an index by type and key,
 * and a constant is decoded only when a sample needs it. */
#pragma once

#include "decoders/jfr/metadata.h"

struct pool_entry {
    struct pool_key {
        uint64_t type_id, key;
    } key;
    struct bytes value;
};

struct jfr_pools {
    struct arena *arena;
    const struct jfr_metadata *metadata; /* The chunk's newest. */
    const struct jfr_type *string_type;  /* NULL if it has none. */
    TABLE(struct pool_entry) entries;
    size_t undefined_count; /* Grows with each look-up of a key other than 0 that no checkpoint defines. */
};

/* A value where it lies. One that is null or undefined has no type, and so have all its members. */
struct jfr_value {
    const struct jfr_type *type;
    struct cursor in;
};

/* `in` holds the body of a checkpoint event, and stays valid as long as the pools do. */
bool jfr_pools_add(struct jfr_pools *pools, struct cursor in, struct error *err);
bool jfr_pools_define(const struct jfr_pools *pools, const struct jfr_type *type, uint64_t key);
struct jfr_value jfr_pools_find(struct jfr_pools *pools, const struct jfr_type *type, uint64_t key);

/* A cursor at the start of one of `object`'s fields. */
struct cursor jfr_value_seek(struct jfr_value object, const struct jfr_field *field);
/* Follows a reference. An array has no single value, and is null. */
struct jfr_value jfr_value_member(struct jfr_pools *pools, struct jfr_value object, const char *name);
/* An integer or a boolean; anything else is 0. */
uint64_t jfr_value_number(struct jfr_value value);
/* Appends a string, or the string that a type such as a symbol wraps. False if there is none. */
bool jfr_value_text(struct jfr_pools *pools, struct jfr_value value, struct arena *arena, byte_array *out);

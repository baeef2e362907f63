/* decoders/jfr/pools.h: the constants of one chunk. There is a pool for each type, and a constant is found by its type
 * and its key. A value is a view of the bytes of a checkpoint, and is decoded only when a sample needs it. The
 * constants of a large chunk may stay in its source, and are then read from there each time that they are needed. */
#pragma once

#include "core/byte_source.h"
#include "decoders/jfr/metadata.h"

struct pool_entry {
    struct pool_key {
        uint64_t type_id, key;
    } key;
    union {
        const uint8_t *data;
        uint64_t offset; /* If `is_in_source` is set, the value starts at this offset in the chunk. */
    };
    uint32_t size;
    bool is_in_source;
};

struct jfr_pools {
    struct arena *arena;
    const struct jfr_metadata *metadata; /* It is always the chunk's newest. */
    const struct jfr_type *string_type;  /* It is java.lang.String, or NULL if the chunk does not declare that. */
    TABLE(struct pool_entry) entries;
    /* It counts the look-ups of keys that no checkpoint defines, except key 0, which means null. Callers compare it
     * before and after a series of look-ups to learn whether any of them failed. */
    size_t undefined_count;

    /* Each pass sets these three. A value that is read from the source lives in `scratch`. */
    const struct byte_source *source;
    uint64_t chunk_offset;
    struct arena *scratch;
    struct error failure; /* A look-up could not read the source. The failure sticks, and its kind is 0 until then. */
};

/* A value that has not been decoded. A null or undefined value has no type. All its members are null too, so a chain of
 * look-ups needs no checks. */
struct jfr_value {
    const struct jfr_type *type;
    struct cursor in;
};

/* Indexes the constants of a checkpoint. `in` holds the event's body, which must stay valid as long as the pools. */
bool jfr_pools_add(struct jfr_pools *pools, struct cursor in, struct error *err);
/* Does the same for a checkpoint whose body is the `size` bytes at `offset` in the chunk, without holding all of it in
 * memory. Stacks stay in the source, and so do other constants once half of the arena's limit is used. */
bool jfr_pools_add_from_source(struct jfr_pools *pools, uint64_t offset, uint64_t size, struct error *err);
/* Gives null if the value cannot be read from the source. jfr_pools_check() or the scratch arena then says why. */
struct jfr_value jfr_pools_find(struct jfr_pools *pools, const struct jfr_type *type, uint64_t key);
/* Returns false and sets `err` if any look-up has failed to read the source. */
bool jfr_pools_check(const struct jfr_pools *pools, struct error *err);

/* Returns a cursor at the start of `field`, which belongs to the type of `object`. */
struct cursor jfr_value_seek(struct jfr_value object, const struct jfr_field *field);
/* Returns the value of a field that is not an array and starts at `in`, following a reference. */
struct jfr_value jfr_value_of_field(struct jfr_pools *pools, const struct jfr_field *field, struct cursor in);
/* Returns the field with this name, following a reference. An array has no single value, and gives null. */
struct jfr_value jfr_value_member(struct jfr_pools *pools, struct jfr_value object, const char *name);
/* Returns the value of an integer or a boolean, and 0 for anything else. */
uint64_t jfr_value_number(struct jfr_value value);
/* Returns the value of a float or a double, and 0 for anything else. */
double jfr_value_real(struct jfr_value value);
/* Appends a string, or the string that a type such as a symbol wraps. Returns false if there is none. */
bool jfr_value_text(struct jfr_pools *pools, struct jfr_value value, struct arena *arena, byte_array *out);

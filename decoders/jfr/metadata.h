/* decoders/jfr/metadata.h: the types of one chunk. Ids and layouts differ between producers, so all goes by name. */
#pragma once

#include "core/table.h"
#include "decoders/jfr/cursor.h"

/* How deep elements of the metadata, and values inside values, may nest. */
#define JFR_MAX_NESTING 32

enum jfr_layout { JFR_FIELDS, JFR_VARINT, JFR_BYTE, JFR_FLOAT, JFR_DOUBLE, JFR_STRING };

struct jfr_field {
    const char *name;
    uint64_t type_id;
    const struct jfr_type *type;
    bool is_array;
    bool is_reference; /* A key into the pool of `type`. */
    bool counts_ticks; /* False for a time span that declares another unit: see `ns_per_unit`. */
    int64_t ns_per_unit;
};

struct jfr_type {
    uint64_t id;
    const char *name;
    enum jfr_layout layout;
    struct jfr_field *fields;
    size_t field_count;
    bool is_all_varints; /* So it can be skipped by counting. */
};

struct jfr_metadata {
    TABLE(struct jfr_type) types;
};

/* `in` holds the body of a metadata event. The result lives in `arena` and keeps no pointer into the input. */
bool jfr_metadata_parse(struct cursor in, struct arena *arena, struct jfr_metadata *metadata, struct error *err);

/* These return NULL if there is none. */
const struct jfr_type *jfr_type_by_id(const struct jfr_metadata *metadata, uint64_t id);
const struct jfr_type *jfr_type_by_name(const struct jfr_metadata *metadata, const char *name);
const struct jfr_field *jfr_field_by_name(const struct jfr_type *type, const char *name);

static inline bool jfr_field_is_varint(const struct jfr_field *field)
{
    return !field->is_array && (field->is_reference || field->type->layout == JFR_VARINT);
}

/* Step over a value. The cost is bounded by the bytes that it takes. */
void jfr_skip_value(struct cursor *in, const struct jfr_type *type);
void jfr_skip_field(struct cursor *in, const struct jfr_field *field);

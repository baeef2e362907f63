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

#define JFR_PLAN_SLOTS 8
#define JFR_PLAN_FEW_STEPS 16
#define JFR_PLAN_OVERREAD_BYTES ((size_t)JFR_PLAN_FEW_STEPS * VARINT_MAX_BYTES)

struct jfr_plan {
    const struct jfr_type *type;
    uint8_t *steps;    /* For each field: the slot that takes it, or one of the two below. */
    size_t step_count; /* Ends with the last field that is wanted. */
    bool is_few_varints;
    const struct jfr_field *fields[JFR_PLAN_SLOTS]; /* NULL for a slot that the type cannot fill. */
};

enum { JFR_STEP_SKIP_VARINT = JFR_PLAN_SLOTS, JFR_STEP_SKIP_OTHER };

/* What a plan reads. It leaves alone the slots that it cannot fill. The last element is scratch. */
struct jfr_slots {
    uint64_t values[JFR_PLAN_SLOTS + 1];
};

/* Slot i takes the field `names[i]`, if that is not NULL and the type has it as a number or a reference. */
struct jfr_plan jfr_plan_make(const struct jfr_type *type, const char *const names[JFR_PLAN_SLOTS],
                              struct arena *arena);

/* Makes it go on past the last field that is wanted. */
void jfr_plan_read_to_end(struct jfr_plan *plan);
void jfr_plan_read(const struct jfr_plan *plan, struct cursor *in, struct jfr_slots *slots);

/* For a plan of few varints, where as many of the longest could be read. Returns where they end. */
static ALWAYS_INLINE const uint8_t *jfr_plan_read_varints(const struct jfr_plan *plan, const uint8_t *at,
                                                          struct jfr_slots *slots)
{
    for (const uint8_t *step = plan->steps, *end = step + plan->step_count; step < end; step++)
        slots->values[*step] = read_varint_unchecked(&at);
    return at;
}

/* As jfr_plan_read(), but faster, if JFR_PLAN_OVERREAD_BYTES can be read past the end of `in`. */
static ALWAYS_INLINE bool jfr_plan_read_padded(const struct jfr_plan *plan, struct cursor in, struct jfr_slots *slots)
{
    if (!plan->is_few_varints) {
        struct cursor escaping = in; /* Lets the compiler keep the caller's cursor in registers. */
        jfr_plan_read(plan, &escaping, slots);
        return !escaping.failed;
    }
    return jfr_plan_read_varints(plan, in.next, slots) <= in.end;
}

/* decoders/jfr/metadata.h: the types that a chunk declares, and how to read values of those types. A value has no tags
 * or lengths on the wire, so it can be read, or even skipped, only by following its type. Everything here lives in an
 * arena that the caller owns. */
#pragma once

#include "core/table.h"
#include "decoders/jfr/cursor.h"

/* How deep elements of the metadata, and values inside values, may nest. */
#define JFR_MAX_NESTING 32

/* How a value is written. JFR_FIELDS is a class, whose fields follow one another. */
enum jfr_layout { JFR_FIELDS, JFR_VARINT, JFR_BYTE, JFR_FLOAT, JFR_DOUBLE, JFR_STRING };

struct jfr_field {
    const char *name;
    uint64_t type_id;
    const struct jfr_type *type;
    bool is_array;     /* The field is a count followed by that many values. */
    bool is_reference; /* Each value is a key into the constant pool of `type`. */
    bool counts_ticks; /* It is false for a time span that declares its unit, which `ns_per_unit` then gives. */
    int64_t ns_per_unit;
};

struct jfr_type {
    uint64_t id;
    const char *name;
    enum jfr_layout layout;
    struct jfr_field *fields;
    size_t field_count;
    bool is_all_varints; /* Every field is one varint, so a value can be skipped by counting varints. */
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

/* Whether the type is that of an event, and not of a constant or a field. */
static inline bool jfr_type_is_event(const struct jfr_type *type)
{
    return jfr_field_by_name(type, "startTime");
}

static inline bool jfr_field_is_varint(const struct jfr_field *field)
{
    return !field->is_array && (field->is_reference || field->type->layout == JFR_VARINT);
}

/* These step over a value or a field. The cost is bounded by the number of bytes that they consume. */
void jfr_skip_value(struct cursor *in, const struct jfr_type *type);
void jfr_skip_field(struct cursor *in, const struct jfr_field *field);

/* A plan picks a few numbers out of each value of one type, and puts them into numbered slots. Field names are matched
 * once, when the plan is made. */
#define JFR_PLAN_SLOTS 9
#define JFR_PLAN_FEW_STEPS 16 /* A plan with more steps than this does not use the fast path. */
#define JFR_PLAN_OVERREAD_BYTES ((size_t)JFR_PLAN_FEW_STEPS * VARINT_MAX_BYTES)

struct jfr_plan {
    const struct jfr_type *type;
    uint8_t *steps;      /* Each field has a step: the number of its slot, or a JFR_STEP_ value. */
    size_t step_count;   /* The steps end with the last field that is wanted. */
    bool is_few_varints; /* There are few steps and each is one varint, so the fast path applies. */
    const struct jfr_field *fields[JFR_PLAN_SLOTS]; /* A slot's field is NULL if the type cannot fill the slot. */
};

enum { JFR_STEP_SKIP_VARINT = JFR_PLAN_SLOTS, JFR_STEP_SKIP_OTHER };

/* The numbers that a plan has read. A slot that the plan cannot fill is left alone. The extra element has the index
 * JFR_STEP_SKIP_VARINT: unwanted varints are stored there, which saves a branch for each field. */
struct jfr_slots {
    uint64_t values[JFR_PLAN_SLOTS + 1];
};

/* Slot i gets the field `names[i]`, if that is not NULL and the type has it as a number or a reference. */
struct jfr_plan jfr_plan_make(const struct jfr_type *type, const char *const names[JFR_PLAN_SLOTS],
                              struct arena *arena);

/* Makes the plan step over the fields after the last wanted one too, so that it ends where the value ends. */
void jfr_plan_read_to_end(struct jfr_plan *plan);
/* Reads one value at `in` into `slots`, with checks of bounds. A malformed value fails the cursor. */
void jfr_plan_read(const struct jfr_plan *plan, struct cursor *in, struct jfr_slots *slots);

/* The fast path, for a plan with `is_few_varints`. The caller guarantees that VARINT_MAX_BYTES for each step can be
 * read at `at`. Returns where the varints end. */
static ALWAYS_INLINE const uint8_t *jfr_plan_read_varints(const struct jfr_plan *plan, const uint8_t *at,
                                                          struct jfr_slots *slots)
{
    for (const uint8_t *step = plan->steps, *end = step + plan->step_count; step < end; step++)
        slots->values[*step] = read_varint_unchecked(&at);
    return at;
}

/* Reads a value by the fast path if the plan allows it. The caller guarantees that JFR_PLAN_OVERREAD_BYTES can be read
 * past the end of `in`. Returns false if the value is malformed or goes beyond that end. */
static ALWAYS_INLINE bool jfr_plan_read_padded(const struct jfr_plan *plan, struct cursor in, struct jfr_slots *slots)
{
    if (!plan->is_few_varints) {
        /* Passing on the address of a copy lets the compiler keep the caller's cursor in registers. */
        struct cursor escaping = in;
        jfr_plan_read(plan, &escaping, slots);
        return !escaping.failed;
    }
    return jfr_plan_read_varints(plan, in.next, slots) <= in.end;
}

/* decoders/jfr/plan.h: picks a few numbers out of a record. Field names are matched once, when the plan is made. */
#pragma once

#include "decoders/jfr/metadata.h"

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

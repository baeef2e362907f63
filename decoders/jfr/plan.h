/* decoders/jfr/plan.h: picks a few numbers out of a record. Field names are matched once, when the plan is made. */
#pragma once

#include "decoders/jfr/metadata.h"

#define JFR_PLAN_SLOTS 8

struct jfr_plan {
    const struct jfr_type *type;
    uint8_t *steps;    /* For each field: the slot that takes it, or one of the two below. */
    size_t step_count; /* Ends with the last field that is wanted. */
    const struct jfr_field *fields[JFR_PLAN_SLOTS]; /* NULL for a slot that the type cannot fill. */
};

enum { JFR_STEP_SKIP_VARINT = JFR_PLAN_SLOTS, JFR_STEP_SKIP_OTHER };

/* What a plan reads. A slot that it cannot fill is 0. The last element is scratch. */
struct jfr_slots {
    uint64_t values[JFR_PLAN_SLOTS + 1];
};

/* Slot i takes the field `names[i]`, if that is not NULL and the type has it as a number or a reference. */
struct jfr_plan jfr_plan_make(const struct jfr_type *type, const char *const names[JFR_PLAN_SLOTS],
                              struct arena *arena);

static inline __attribute__((always_inline)) void jfr_plan_read(const struct jfr_plan *plan, struct cursor *in,
                                                                struct jfr_slots *slots)
{
    for (size_t i = 0; i < plan->step_count; i++) {
        if (plan->steps[i] != JFR_STEP_SKIP_OTHER) {
            slots->values[plan->steps[i]] = cursor_varint(in);
        } else {
            struct cursor escaping = *in; /* Keeps the caller's cursor in registers. */
            jfr_skip_field(&escaping, &plan->type->fields[i]);
            *in = escaping;
        }
    }
}

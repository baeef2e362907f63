#include "decoders/jfr/plan.h"

static bool has_few_varints(const struct jfr_plan *plan)
{
    return plan->steps && plan->step_count <= JFR_PLAN_FEW_STEPS &&
           !memchr(plan->steps, JFR_STEP_SKIP_OTHER, plan->step_count);
}

struct jfr_plan jfr_plan_make(const struct jfr_type *type, const char *const names[JFR_PLAN_SLOTS], struct arena *arena)
{
    struct jfr_plan plan = {.type = type, .steps = arena_array(arena, type->field_count, 1)};

    for (size_t i = 0; plan.steps && i < type->field_count; i++) {
        const struct jfr_field *field = &type->fields[i];
        plan.steps[i] = jfr_field_is_varint(field) ? JFR_STEP_SKIP_VARINT : JFR_STEP_SKIP_OTHER;
        for (uint8_t slot = 0; slot < JFR_PLAN_SLOTS && plan.steps[i] == JFR_STEP_SKIP_VARINT; slot++) {
            if (names[slot] && strcmp(names[slot], field->name) == 0) {
                plan.steps[i] = slot;
                plan.step_count = i + 1;
                plan.fields[slot] = field;
            }
        }
    }
    plan.is_few_varints = has_few_varints(&plan);
    return plan;
}

void jfr_plan_read_to_end(struct jfr_plan *plan)
{
    plan->step_count = plan->steps ? plan->type->field_count : 0;
    plan->is_few_varints = has_few_varints(plan);
}

void jfr_plan_read(const struct jfr_plan *plan, struct cursor *in, struct jfr_slots *slots)
{
    for (size_t i = 0; i < plan->step_count; i++) {
        if (plan->steps[i] == JFR_STEP_SKIP_OTHER)
            jfr_skip_field(in, &plan->type->fields[i]);
        else
            slots->values[plan->steps[i]] = cursor_varint(in);
    }
}

#include "decoders/jfr/names.h"

#include "decoders/jfr/class_names.h"

enum { SLOT_METHOD, SLOT_LINE, SLOT_FRAME_TYPE };

typedef uint32_t name_function(struct jfr_names *names, struct jfr_value value);

static struct jfr_name name_once(struct jfr_names *names, const struct jfr_field *field, uint64_t key,
                                 name_function *make_name)
{
    struct constant_key wanted = {field ? field->type_id : 0, key, (uintptr_t)make_name};
    uint32_t id = table_find(&names->constants, &wanted);

    if (id != NO_ID) {
        names->pools->undefined_count += names->constants.items[id].name.is_incomplete;
        return names->constants.items[id].name;
    }
    size_t undefined_before = names->pools->undefined_count;
    struct jfr_name name = {.id = make_name(names, jfr_pools_find(names->pools, field ? field->type : NULL, key))};
    name.is_incomplete = names->pools->undefined_count != undefined_before;
    id = table_intern(names->scratch, &names->constants, &wanted);
    if (id != NO_ID)
        names->constants.items[id].name = name;
    return name;
}

static bool append_member(struct jfr_names *names, struct jfr_value object, const char *member)
{
    return jfr_value_text(names->pools, jfr_value_member(names->pools, object, member), names->scratch, &names->text);
}

static uint32_t intern_text(struct jfr_names *names, const char *if_empty)
{
    return string_table_intern(&names->tree->strings,
                               names->text.count ? byte_array_view(&names->text) : bytes_of(if_empty));
}

static uint32_t name_text(struct jfr_names *names, struct jfr_value value)
{
    names->text.count = 0;
    jfr_value_text(names->pools, value, names->scratch, &names->text);
    return intern_text(names, "");
}

static uint32_t name_thread(struct jfr_names *names, struct jfr_value thread)
{
    names->text.count = 0;
    append_member(names, thread, "javaName");
    if (!names->text.count)
        append_member(names, thread, "osName");
    bool is_virtual = jfr_value_number(jfr_value_member(names->pools, thread, "virtual"));
    return intern_text(names, is_virtual ? "[virtual]" : FRAME_UNKNOWN);
}

/* Rewrites the class name in `names->text` as Java programmers know it. async-profiler puts a library's path there. */
static void spell_class(struct jfr_names *names)
{
    byte_array_append(names->scratch, &names->text, "", 1);
    if (names->scratch->failure)
        return;

    char *name = (char *)names->text.items;
    if (*name != '/' && *name != '.')
        for (char *slash = name; (slash = strchr(slash, '/'));)
            *slash = '.';
    if (!names->options->raw)
        jfr_class_name_fold(name);
    names->text.count = strlen(name);
}

static uint32_t name_method(struct jfr_names *names, struct jfr_value method)
{
    names->text.count = 0;
    append_member(names, jfr_value_member(names->pools, method, "type"), "name");
    if (names->text.count) {
        spell_class(names);
        byte_array_append(names->scratch, &names->text, ".", 1);
    }
    if (!append_member(names, method, "name"))
        names->text.count = 0;
    return intern_text(names, FRAME_UNKNOWN);
}

static uint32_t name_frame(struct jfr_names *names, const struct frame_key *key)
{
    const struct jfr_field *const *fields = names->frame_plan.fields;
    uint32_t id = table_intern(names->scratch, &names->frames, key);

    if (id == NO_ID)
        return 0;
    struct jfr_name *frame = &names->frames.items[id].name;
    if (frame->id) {
        names->pools->undefined_count += frame->is_incomplete;
        return frame->id;
    }
    struct jfr_name method = name_once(names, fields[SLOT_METHOD], key->method, name_method);
    bool is_inlined = strcmp(jfr_names_text(names, fields[SLOT_FRAME_TYPE], key->frame_type), "Inlined") == 0;
    frame->is_incomplete = method.is_incomplete;
    frame->id = call_tree_frame(names->tree, &(struct frame){.name = method.id,
                                                             .line = MAX((int32_t)key->line, 0),
                                                             .flags = is_inlined ? FRAME_INLINED : 0});
    return frame->id;
}

static uint32_t name_stack(struct jfr_names *names, struct jfr_value stack)
{
    static const char *const wanted[JFR_PLAN_SLOTS] = {"method", "lineNumber", "type"};
    const struct jfr_field *frames = stack.type ? jfr_field_by_name(stack.type, "frames") : NULL;
    size_t max_depth = names->options->max_stack_depth ? names->options->max_stack_depth : STACK_MAX_DEPTH;
    bool truncated = jfr_value_number(jfr_value_member(names->pools, stack, "truncated"));

    names->stack.count = 0;
    if (frames && frames->is_array && !frames->is_reference) {
        if (names->frame_plan.type != frames->type) {
            names->frame_plan = jfr_plan_make(frames->type, wanted, names->scratch);
            if (names->frame_plan.steps) /* Each frame must be read to its end, to reach the next. */
                names->frame_plan.step_count = frames->type->field_count;
        }
        struct cursor in = jfr_value_seek(stack, frames);
        size_t depth = cursor_count(&in);
        truncated |= depth > max_depth;
        for (size_t i = 0; i < MIN(depth, max_depth); i++) {
            struct jfr_slots slots = {0};
            jfr_plan_read(&names->frame_plan, &in, &slots);
            struct frame_key key = {slots.values[SLOT_METHOD], slots.values[SLOT_LINE], slots.values[SLOT_FRAME_TYPE]};
            array_add(names->scratch, &names->stack, name_frame(names, &key));
        }
    }
    return call_tree_stack(names->tree, names->stack.items, names->stack.count, max_depth, truncated);
}

struct jfr_name jfr_names_stack(struct jfr_names *names, const struct jfr_field *field, uint64_t key)
{
    return name_once(names, field, key, name_stack);
}

struct jfr_name jfr_names_thread(struct jfr_names *names, const struct jfr_field *field, uint64_t key)
{
    return name_once(names, field, key, name_thread);
}

const char *jfr_names_text(struct jfr_names *names, const struct jfr_field *field, uint64_t key)
{
    /* Such a constant is no part of a name, so one that is missing is not worth a report. */
    size_t undefined_before = names->pools->undefined_count;
    uint32_t text = name_once(names, field, key, name_text).id;

    names->pools->undefined_count = undefined_before;
    return call_tree_string(names->tree, text);
}

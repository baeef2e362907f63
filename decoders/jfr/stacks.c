#include "decoders/jfr/stacks.h"

#define DIGITS "0123456789"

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

/* Where `marker` ends in `name`, or NULL. */
static char *after(char *name, const char *marker)
{
    char *found = strstr(name, marker);

    return found ? found + strlen(marker) : NULL;
}

/* A hidden class ends in its address, as "+0x7f51" or ".0x7f51", and perhaps then in a hash, as ".71587369". */
static void cut_hidden_suffix(char *name)
{
    for (char *hex = name; (hex = strstr(hex, "0x")); hex++) {
        if (hex == name || !strchr("+.", hex[-1]))
            continue;
        const char *end = hex + 2 + strspn(hex + 2, DIGITS "abcdef");
        if (*end == '.')
            end += 1 + strspn(end + 1, DIGITS);
        if (!*end) {
            hex[-1] = '\0';
            return;
        }
    }
}

void jfr_class_name_fold(char *name)
{
    static const char *const numbered[] = {
        "jdk.proxy",
        "$Proxy",
        "GeneratedMethodAccessor",
        "GeneratedConstructorAccessor",
        "GeneratedSerializationConstructorAccessor",
    };
    char *rest = after(name, "$$Lambda");

    if (rest && strchr("$.+", *rest))
        *rest = '\0';
    if ((rest = after(name, "LambdaForm$")))
        rest[strcspn(rest, ".+")] = '\0';
    cut_hidden_suffix(name);
    for (size_t i = 0; i < COUNT_OF(numbered); i++) {
        rest = after(name, numbered[i]);
        if (!rest)
            continue;
        const char *end = rest + strspn(rest, DIGITS);
        if (!*end || *end == '.')
            memmove(rest, end, strlen(end) + 1);
    }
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

static struct jfr_name name_frame(struct jfr_names *names, const struct frame_key *key)
{
    const struct jfr_field *const *fields = names->frame_plan.fields;
    struct jfr_name method = name_once(names, fields[SLOT_METHOD], key->method, name_method);
    bool is_inlined = strcmp(jfr_names_text(names, fields[SLOT_FRAME_TYPE], key->frame_type), "Inlined") == 0;
    struct frame frame = {
        .name = method.id, .line = MAX((int32_t)key->line, 0), .flags = is_inlined ? FRAME_INLINED : 0};
    struct jfr_name name = {call_tree_frame(names->tree, &frame), method.is_incomplete};
    uint32_t id = table_intern(names->scratch, &names->frames, key);

    if (id != NO_ID)
        names->frames.items[id].name = name;
    return name;
}

/* All keys are read before any is looked up, so that the look-ups can wait for memory together. */
static void name_frames(struct jfr_names *names, struct cursor in, size_t count)
{
    const struct jfr_plan *plan = &names->frame_plan;
    struct jfr_slots slots = {0};

    if (!array_reserve(names->scratch, &names->keys, count) || !array_reserve(names->scratch, &names->stack, count))
        return;
    struct frame_key *keys = names->keys.items;
    for (size_t i = 0; i < count; i++) {
        if (plan->is_few_varints && cursor_left(&in) >= plan->step_count * VARINT_MAX_BYTES)
            in.next = jfr_plan_read_varints(plan, in.next, &slots);
        else
            jfr_plan_read(plan, &in, &slots);
        keys[i] = (struct frame_key){slots.values[SLOT_METHOD], slots.values[SLOT_LINE], slots.values[SLOT_FRAME_TYPE]};
    }
    for (size_t i = 0; i < count; i++) {
        uint32_t id = table_find(&names->frames, &keys[i]);
        struct jfr_name frame = id == NO_ID ? name_frame(names, &keys[i]) : names->frames.items[id].name;
        names->pools->undefined_count += frame.is_incomplete;
        names->stack.items[i] = frame.id;
    }
    names->stack.count = count;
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
            jfr_plan_read_to_end(&names->frame_plan); /* To reach the next frame. */
        }
        struct cursor in = jfr_value_seek(stack, frames);
        size_t depth = cursor_count(&in);
        truncated |= depth > max_depth;
        name_frames(names, in, MIN(depth, max_depth));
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

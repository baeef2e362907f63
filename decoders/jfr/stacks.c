/* decoders/jfr/stacks.c: follows the references from a stack to the text of its frames:
 *     stack > frames, leaf first > method > name
 *                                           type (its class) > name
 * Stacks share most of their frames, and frames share methods, so each of the three is resolved once and then cached.
 *
 * Healthy recordings have a few references that no checkpoint defines. These resolve to a placeholder. To tell whether
 * a result has one, the code watches the pools' `undefined_count`, which a cached incomplete result raises again. */
#include "decoders/jfr/stacks.h"

#include <ctype.h>

#include "core/scanner.h"

/* The slots of the plan that reads a frame. */
enum { SLOT_METHOD, SLOT_LINE, SLOT_FRAME_TYPE };

typedef uint32_t resolve_function(struct jfr_stacks *stacks, struct jfr_value value);

/* Returns what `resolve` makes of the constant with this key, from the cache if possible. */
static struct jfr_resolved resolve_once(struct jfr_stacks *stacks, const struct jfr_field *field, uint64_t key,
                                        resolve_function *resolve)
{
    struct constant_key wanted = {field ? field->type_id : 0, key, (uintptr_t)resolve};
    uint32_t id = table_find(&stacks->constants, &wanted);

    if (id != NO_ID) {
        stacks->pools->undefined_count += stacks->constants.items[id].resolved.is_incomplete;
        return stacks->constants.items[id].resolved;
    }
    size_t undefined_before = stacks->pools->undefined_count;
    struct jfr_resolved resolved = {
        .id = resolve(stacks, jfr_pools_find(stacks->pools, field ? field->type : NULL, key))};
    resolved.is_incomplete = stacks->pools->undefined_count != undefined_before;
    id = table_intern(stacks->scratch, &stacks->constants, &wanted);
    if (id != NO_ID)
        stacks->constants.items[id].resolved = resolved;
    return resolved;
}

static bool append_member(struct jfr_stacks *stacks, struct jfr_value object, const char *member)
{
    return jfr_value_text(stacks->pools, jfr_value_member(stacks->pools, object, member), stacks->scratch,
                          &stacks->text);
}

/* Adds `stacks->text` to the tree's strings, or `if_empty` if there is no text. */
static uint32_t intern_text(struct jfr_stacks *stacks, const char *if_empty)
{
    return string_table_intern(&stacks->tree->strings,
                               stacks->text.count ? byte_array_view(&stacks->text) : bytes_of(if_empty));
}

static uint32_t resolve_text(struct jfr_stacks *stacks, struct jfr_value value)
{
    stacks->text.count = 0;
    jfr_value_text(stacks->pools, value, stacks->scratch, &stacks->text);
    return intern_text(stacks, "");
}

/* A program makes a virtual thread for each task, and often numbers them. This replaces each number in `stacks->text`
 * by a "*", and marks the name, so that the store can count such names apart from those of real threads. */
static void fold_virtual_name(struct jfr_stacks *stacks)
{
    byte_array *text = &stacks->text;
    size_t kept = 0;
    bool is_in_number = false;

    for (size_t i = 0; i < MIN(text->count, LABEL_MAX_BYTES); i++) {
        bool is_digit = isdigit(text->items[i]);
        if (!is_digit || !is_in_number)
            text->items[kept++] = is_digit ? '*' : text->items[i];
        is_in_number = is_digit;
    }
    text->count = kept;
    byte_array_append(stacks->scratch, text, " ", kept > 0);
    byte_array_append(stacks->scratch, text, THREAD_VIRTUAL, strlen(THREAD_VIRTUAL));
}

static void spell_thread(struct jfr_stacks *stacks, struct jfr_value thread)
{
    append_member(stacks, thread, "javaName");
    if (!stacks->text.count)
        append_member(stacks, thread, "osName");
    if (jfr_value_number(jfr_value_member(stacks->pools, thread, "virtual")) &&
        (!stacks->options->raw || !stacks->text.count))
        fold_virtual_name(stacks);
}

static uint32_t resolve_thread(struct jfr_stacks *stacks, struct jfr_value thread)
{
    stacks->text.count = 0;
    spell_thread(stacks, thread);
    return intern_text(stacks, FRAME_UNKNOWN);
}

/* Returns where the first `marker` ends in `name`, or NULL. */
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
        const char *end = hex + 2 + strspn(hex + 2, DECIMAL_DIGITS "abcdef");
        if (*end == '.')
            end += 1 + strspn(end + 1, DECIMAL_DIGITS);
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

    /* "App$$Lambda$67.182259421" becomes "App$$Lambda", and "LambdaForm$MH.0x0801" becomes "LambdaForm$MH". */
    if (rest && strchr("$.+", *rest))
        *rest = '\0';
    if ((rest = after(name, "LambdaForm$")))
        rest[strcspn(rest, ".+")] = '\0';
    cut_hidden_suffix(name);
    /* "jdk.proxy2.$Proxy34" becomes "jdk.proxy.$Proxy". */
    for (size_t i = 0; i < COUNT_OF(numbered); i++) {
        rest = after(name, numbered[i]);
        if (!rest)
            continue;
        const char *end = rest + strspn(rest, DECIMAL_DIGITS);
        if (!*end || *end == '.')
            memmove(rest, end, strlen(end) + 1);
    }
}

/* Rewrites the class name in `stacks->text` as Java programmers know it, with dots for slashes. For a native frame,
 * async-profiler can put a library's path there, which keeps its slashes. */
static void spell_class(struct jfr_stacks *stacks)
{
    byte_array_append(stacks->scratch, &stacks->text, "", 1);
    if (stacks->scratch->failure)
        return;

    char *name = (char *)stacks->text.items;
    if (*name != '/' && *name != '.')
        for (char *slash = name; (slash = strchr(slash, '/'));)
            *slash = '.';
    if (!stacks->options->raw)
        jfr_class_name_fold(name);
    stacks->text.count = strlen(name);
}

/* Returns the name of the primitive type that a letter stands for in a descriptor, or NULL. */
static const char *primitive_type(uint8_t letter)
{
    static const char letters[] = "BCDFIJSZ";
    static const char *const names[] = {"byte", "char", "double", "float", "int", "long", "short", "boolean"};
    const char *found = memchr(letters, letter, COUNT_OF(names));

    return found ? names[found - letters] : NULL;
}

/* A JVM names an array class by its descriptor, such as "[B" or "[[Ljava/lang/String;". This leaves the name of the
 * element's type in `stacks->text`, and returns the number of dimensions. */
static size_t unwrap_array(struct jfr_stacks *stacks)
{
    byte_array *text = &stacks->text;
    size_t dimensions = 0;

    while (dimensions < text->count && text->items[dimensions] == '[')
        dimensions++;
    size_t left = text->count - dimensions;
    if (!dimensions || !left)
        return 0;
    const char *primitive = left == 1 ? primitive_type(text->items[dimensions]) : NULL;
    if (primitive) {
        text->count = 0;
        byte_array_append(stacks->scratch, text, primitive, strlen(primitive));
        return dimensions;
    }
    if (left < strlen("Lx;") || text->items[dimensions] != 'L' || text->items[text->count - 1] != ';')
        return 0;
    text->count = left - strlen("L;");
    memmove(text->items, text->items + dimensions + 1, text->count);
    return dimensions;
}

static void spell_class_as_in_source(struct jfr_stacks *stacks, struct jfr_value class)
{
    if (!append_member(stacks, class, "name"))
        return;

    size_t dimensions = unwrap_array(stacks);
    spell_class(stacks);
    for (; dimensions; dimensions--)
        byte_array_append(stacks->scratch, &stacks->text, "[]", strlen("[]"));
}

struct bytes jfr_stacks_spell(struct jfr_stacks *stacks, struct jfr_value value)
{
    stacks->text.count = 0;
    if (value.type && strcmp(value.type->name, "java.lang.Class") == 0)
        spell_class_as_in_source(stacks, value);
    else if (value.type && strcmp(value.type->name, "java.lang.Thread") == 0)
        spell_thread(stacks, value);
    else
        jfr_value_text(stacks->pools, value, stacks->scratch, &stacks->text);
    return byte_array_view(&stacks->text);
}

static uint32_t resolve_class_name(struct jfr_stacks *stacks, struct jfr_value class)
{
    stacks->text.count = 0;
    append_member(stacks, class, "name");
    if (stacks->text.count)
        spell_class(stacks);
    return intern_text(stacks, "");
}

/* Returns the string id of the name of a method's class. Methods share their classes, so that is cached too. */
static uint32_t find_class_name(struct jfr_stacks *stacks, struct jfr_value method)
{
    const struct jfr_field *field = method.type ? jfr_field_by_name(method.type, "type") : NULL;

    if (!field || !field->is_reference || field->is_array)
        return resolve_class_name(stacks, jfr_value_member(stacks->pools, method, "type"));

    struct cursor in = jfr_value_seek(method, field);
    return resolve_once(stacks, field, cursor_varint(&in), resolve_class_name).id;
}

static uint32_t resolve_method(struct jfr_stacks *stacks, struct jfr_value method)
{
    uint32_t class = find_class_name(stacks, method);
    struct bytes class_name = stacks->tree->strings.strings.items[class];

    stacks->text.count = 0;
    byte_array_append(stacks->scratch, &stacks->text, class_name.data, class_name.size);
    byte_array_append(stacks->scratch, &stacks->text, ".", class != 0);
    if (!append_member(stacks, method, "name"))
        stacks->text.count = 0;
    return intern_text(stacks, FRAME_UNKNOWN);
}

static struct jfr_resolved resolve_frame(struct jfr_stacks *stacks, const struct frame_key *key)
{
    const struct jfr_field *const *fields = stacks->frame_plan.fields;
    struct jfr_resolved method = resolve_once(stacks, fields[SLOT_METHOD], key->method, resolve_method);
    bool is_inlined = strcmp(jfr_stacks_text(stacks, fields[SLOT_FRAME_TYPE], key->frame_type), "Inlined") == 0;
    struct frame frame = {
        .name = method.id, .line = MAX((int32_t)key->line, 0), .flags = is_inlined ? FRAME_INLINED : 0};
    struct jfr_resolved resolved = {call_tree_frame(stacks->tree, &frame), method.is_incomplete};
    uint32_t id = table_intern(stacks->scratch, &stacks->frames, key);

    if (id != NO_ID)
        stacks->frames.items[id].resolved = resolved;
    return resolved;
}

/* Fills `stacks->stack` with the ids of the `count` frames at `in`. All keys are read before any is looked up, so that
 * the processor can overlap the cache misses of the look-ups. */
static void resolve_frames(struct jfr_stacks *stacks, struct cursor in, size_t count)
{
    const struct jfr_plan *plan = &stacks->frame_plan;
    struct jfr_slots slots = {0};

    if (!array_reserve(stacks->scratch, &stacks->keys, count) || !array_reserve(stacks->scratch, &stacks->stack, count))
        return;
    struct frame_key *keys = stacks->keys.items;
    for (size_t i = 0; i < count; i++) {
        if (plan->is_few_varints && cursor_left(&in) >= plan->step_count * VARINT_MAX_BYTES)
            in.next = jfr_plan_read_varints(plan, in.next, &slots);
        else
            jfr_plan_read(plan, &in, &slots);
        keys[i] = (struct frame_key){slots.values[SLOT_METHOD], (uint32_t)slots.values[SLOT_LINE],
                                     (uint32_t)MIN(slots.values[SLOT_FRAME_TYPE], UINT32_MAX)};
    }
    for (size_t i = 0; i < count; i++) {
        uint32_t id = table_find(&stacks->frames, &keys[i]);
        struct jfr_resolved frame = id == NO_ID ? resolve_frame(stacks, &keys[i]) : stacks->frames.items[id].resolved;
        stacks->pools->undefined_count += frame.is_incomplete;
        stacks->stack.items[i] = frame.id;
    }
    stacks->stack.count = count;
}

static uint32_t resolve_stack(struct jfr_stacks *stacks, struct jfr_value stack)
{
    static const char *const wanted[JFR_PLAN_SLOTS] = {"method", "lineNumber", "type"};
    const struct jfr_field *frames = stack.type ? jfr_field_by_name(stack.type, "frames") : NULL;
    size_t max_depth = stacks->options->max_stack_depth ? stacks->options->max_stack_depth : STACK_MAX_DEPTH;
    bool truncated = jfr_value_number(jfr_value_member(stacks->pools, stack, "truncated"));

    stacks->stack.count = 0;
    if (frames && frames->is_array && !frames->is_reference) {
        if (stacks->frame_plan.type != frames->type) {
            stacks->frame_plan = jfr_plan_make(frames->type, wanted, stacks->scratch);
            jfr_plan_read_to_end(&stacks->frame_plan); /* The next frame starts where this one ends. */
        }
        struct cursor in = jfr_value_seek(stack, frames);
        size_t depth = cursor_count(&in);
        truncated |= depth > max_depth;
        resolve_frames(stacks, in, MIN(depth, max_depth));
    }
    return call_tree_stack(stacks->tree, stacks->stack.items, stacks->stack.count, max_depth, truncated);
}

struct jfr_resolved jfr_stacks_node(struct jfr_stacks *stacks, const struct jfr_field *field, uint64_t key)
{
    return resolve_once(stacks, field, key, resolve_stack);
}

struct jfr_resolved jfr_stacks_thread(struct jfr_stacks *stacks, const struct jfr_field *field, uint64_t key)
{
    return resolve_once(stacks, field, key, resolve_thread);
}

/* The text is not shown in any stack or thread, so a missing one does not make an event incomplete. */
const char *jfr_stacks_text(struct jfr_stacks *stacks, const struct jfr_field *field, uint64_t key)
{
    size_t undefined_before = stacks->pools->undefined_count;
    uint32_t id = resolve_once(stacks, field, key, resolve_text).id;

    stacks->pools->undefined_count = undefined_before;
    return call_tree_string(stacks->tree, id);
}

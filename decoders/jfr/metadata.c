/* decoders/jfr/metadata.c: parses the metadata event, steps over values by their types, and makes plans.
 *
 * The event holds a list of strings and then a tree of elements, much like XML. An element is its tag, its attributes
 * and its children, and all text in it is an index into the list. Only these elements matter:
 *     root > metadata > class (id, name) > field (name, class, constantPool, dimension) > annotation (value)
 * A field may name a class that comes later, so fields are linked to their types after the whole tree has been read. */
#include "decoders/jfr/metadata.h"

#include <inttypes.h>
#include <stdlib.h>

#define MAX_FIELDS_PER_TYPE 1024

struct parser {
    struct cursor in;
    struct arena *arena;
    struct jfr_metadata *metadata;
    const char **strings;
    size_t string_count;
    ARRAY(struct jfr_field) fields; /* They belong to the class that is being read. */
};

/* An element's tag, and the attributes that matter on any element. A missing attribute is "". */
struct element {
    const char *tag, *id, *name, *class_id, *constant_pool, *dimension, *value;
};

/* The metadata declares the primitive types as classes with no fields. Only their names say how they are written. */
static const struct {
    const char *name;
    enum jfr_layout layout;
} primitives[] = {
    {"long", JFR_VARINT}, {"int", JFR_VARINT},    {"short", JFR_VARINT},
    {"char", JFR_VARINT}, {"boolean", JFR_BYTE},  {"byte", JFR_BYTE},
    {"float", JFR_FLOAT}, {"double", JFR_DOUBLE}, {"java.lang.String", JFR_STRING},
};

static const char *read_string_index(struct parser *parser)
{
    uint64_t index = cursor_varint(&parser->in);

    if (index < parser->string_count)
        return parser->strings[index];
    cursor_fail(&parser->in);
    return "";
}

static struct element read_attributes(struct parser *parser)
{
    struct element element = {read_string_index(parser), "", "", "", "", "", ""};
    const struct {
        const char *key, **value;
    } wanted[] = {{"id", &element.id},
                  {"name", &element.name},
                  {"class", &element.class_id},
                  {"constantPool", &element.constant_pool},
                  {"dimension", &element.dimension},
                  {"value", &element.value}};

    for (size_t count = cursor_count(&parser->in); count > 0 && !parser->in.failed; count--) {
        const char *key = read_string_index(parser), *value = read_string_index(parser);
        for (size_t i = 0; i < COUNT_OF(wanted); i++)
            if (key[0] == wanted[i].key[0] && strcmp(key, wanted[i].key) == 0)
                *wanted[i].value = value;
    }
    return element;
}

static void add_field(struct parser *parser, const struct element *element)
{
    if (parser->fields.count == MAX_FIELDS_PER_TYPE)
        cursor_fail(&parser->in);
    array_add(parser->arena, &parser->fields,
              (struct jfr_field){
                  .name = element->name,
                  .type_id = strtoull(element->class_id, NULL, 10),
                  .is_array = strcmp(element->dimension, "1") == 0,
                  .is_reference = strcmp(element->constant_pool, "true") == 0,
                  .counts_ticks = true,
              });
}

/* A time span is in ticks, unless an annotation names another unit. */
static void annotate_field(struct jfr_field *field, const char *value)
{
    static const struct {
        const char *name;
        int64_t ns;
    } spans[] = {{"NANOSECONDS", 1}, {"MICROSECONDS", 1000}, {"MILLISECONDS", 1000000}, {"SECONDS", 1000000000}};

    for (size_t i = 0; i < COUNT_OF(spans); i++) {
        if (strcmp(value, spans[i].name) == 0) {
            field->counts_ticks = false;
            field->ns_per_unit = spans[i].ns;
        }
    }
}

static void add_type(struct parser *parser, const struct element *element)
{
    uint64_t id = strtoull(element->id, NULL, 10);
    uint32_t position = table_intern(parser->arena, &parser->metadata->types, &id);
    struct jfr_type type = {.id = id, .name = element->name, .field_count = parser->fields.count};

    type.fields = arena_array(parser->arena, type.field_count, sizeof *type.fields);
    if (position == NO_ID || !type.fields)
        return;
    if (type.field_count)
        memcpy(type.fields, parser->fields.items, type.field_count * sizeof *type.fields);
    for (size_t i = 0; i < COUNT_OF(primitives); i++)
        if (strcmp(type.name, primitives[i].name) == 0)
            type.layout = primitives[i].layout;
    /* Format 1.0 (JDK 9) has the same events under longer names. */
    if (bytes_start_with(bytes_of(type.name), "com.oracle.jdk."))
        type.name += strlen("com.oracle.");
    parser->metadata->types.items[position] = type;
}

/* How many levels below the root each kind of element is. */
enum { CLASS_DEPTH = 2, FIELD_DEPTH, ANNOTATION_DEPTH };

/* Reads an element and all that is below it. A class is added last, once its children have given its fields. */
static void read_element(struct parser *parser, const char *parent_tag, int depth)
{
    struct element element = read_attributes(parser);
    bool is_class = depth == CLASS_DEPTH && strcmp(element.tag, "class") == 0;

    if (depth == JFR_MAX_NESTING)
        cursor_fail(&parser->in);
    if (is_class)
        parser->fields.count = 0;
    if (depth == FIELD_DEPTH && strcmp(element.tag, "field") == 0)
        add_field(parser, &element);
    if (depth == ANNOTATION_DEPTH && strcmp(parent_tag, "field") == 0 && parser->fields.count)
        annotate_field(&parser->fields.items[parser->fields.count - 1], element.value);
    for (size_t count = cursor_count(&parser->in); count > 0 && !parser->in.failed; count--)
        read_element(parser, element.tag, depth + 1);
    if (is_class)
        add_type(parser, &element);
}

static void read_strings(struct parser *parser)
{
    size_t count = cursor_count(&parser->in);
    byte_array text = {0};

    parser->strings = arena_array(parser->arena, count, sizeof *parser->strings);
    while (parser->strings && parser->string_count < count && !parser->in.failed) {
        text.count = 0;
        jfr_string_read(&parser->in, parser->arena, &text);
        const char *copy = arena_copy(parser->arena, byte_array_view(&text));
        parser->strings[parser->string_count++] = copy ? copy : "";
    }
}

static bool link_fields(struct jfr_metadata *metadata, struct error *err)
{
    for (size_t i = 0; i < metadata->types.count; i++) {
        struct jfr_type *type = &metadata->types.items[i];
        type->is_all_varints = type->layout == JFR_FIELDS && type->field_count > 0;
        for (size_t j = 0; j < type->field_count; j++) {
            struct jfr_field *field = &type->fields[j];
            field->type = jfr_type_by_id(metadata, field->type_id);
            if (!field->type)
                return error_set(err, ERROR_INPUT,
                                 "the metadata gives %s.%s type %" PRIu64 ", which it does not define", type->name,
                                 field->name, field->type_id);
            type->is_all_varints &= jfr_field_is_varint(field);
        }
    }
    return true;
}

bool jfr_metadata_parse(struct cursor in, struct arena *arena, struct jfr_metadata *metadata, struct error *err)
{
    struct parser parser = {.in = in, .arena = arena, .metadata = metadata};

    *metadata = (struct jfr_metadata){0};
    cursor_skip_varints(&parser.in, 3); /* These are the start time, the duration and the metadata id. */
    read_strings(&parser);
    read_element(&parser, "", 0);
    if (!arena_check(arena, err))
        return false;
    if (parser.in.failed)
        return error_set(err, ERROR_INPUT, "the metadata is malformed, or past a limit (%d levels, %d fields a type)",
                         JFR_MAX_NESTING, MAX_FIELDS_PER_TYPE);
    return link_fields(metadata, err);
}

const struct jfr_type *jfr_type_by_id(const struct jfr_metadata *metadata, uint64_t id)
{
    uint32_t position = table_find(&metadata->types, &id);

    return position == NO_ID ? NULL : &metadata->types.items[position];
}

const struct jfr_type *jfr_type_by_name(const struct jfr_metadata *metadata, const char *name)
{
    for (size_t i = 0; i < metadata->types.count; i++)
        if (strcmp(metadata->types.items[i].name, name) == 0)
            return &metadata->types.items[i];
    return NULL;
}

const struct jfr_field *jfr_field_by_name(const struct jfr_type *type, const char *name)
{
    for (size_t i = 0; i < type->field_count; i++)
        if (strcmp(type->fields[i].name, name) == 0)
            return &type->fields[i];
    return NULL;
}

static void skip_field(struct cursor *in, const struct jfr_field *field, int depth);

static void skip_value(struct cursor *in, const struct jfr_type *type, int depth)
{
    static const uint8_t widths[] = {[JFR_BYTE] = 1, [JFR_FLOAT] = 4, [JFR_DOUBLE] = 8};

    switch (type->layout) {
    case JFR_FIELDS:
        /* A type can contain itself, and nested values of no bytes would let a small input cost any amount of time. */
        if (depth == JFR_MAX_NESTING || (depth > 0 && !type->field_count))
            cursor_fail(in);
        for (size_t i = 0; i < type->field_count && !in->failed; i++)
            skip_field(in, &type->fields[i], depth + 1);
        break;
    case JFR_VARINT:
        cursor_varint(in);
        break;
    case JFR_STRING:
        cursor_skip_string(in);
        break;
    default:
        cursor_bytes(in, widths[type->layout]);
    }
}

static void skip_field(struct cursor *in, const struct jfr_field *field, int depth)
{
    size_t count = field->is_array ? cursor_count(in) : 1;

    if (field->is_reference)
        cursor_skip_varints(in, count);
    else if (field->type->is_all_varints)
        cursor_skip_varints(in, count * field->type->field_count);
    else
        for (; count > 0 && !in->failed; count--)
            skip_value(in, field->type, depth);
}

void jfr_skip_value(struct cursor *in, const struct jfr_type *type)
{
    skip_value(in, type, 0);
}

void jfr_skip_field(struct cursor *in, const struct jfr_field *field)
{
    skip_field(in, field, 1);
}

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

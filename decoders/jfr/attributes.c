/* decoders/jfr/attributes.c: plans which fields of a type are wanted, copies them during the scan, and spells them
 * afterwards. A set keeps the first value that it gets for a key, so a later field can stand in for an empty one. */
#include "decoders/jfr/attributes.h"

#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

#include "core/attributes.h"
#include "core/units.h"
#include "decoders/jfr/contexts.h"

struct copied_details {
    XXH128_hash_t hash; /* This is the key. With 128 bits, the bytes need not be compared. */
    struct bytes bytes;
};

struct resolved_set {
    struct jfr_attribute_sources sources;
    uint32_t id;
};

/* Any type that has one of these fields gets its attribute. Pyroscope's and Datadog's profilers add them to their
 * samples, and an application's own events often have them. */
static const struct jfr_attribute_rule request_rules[] = {
    {ATTRIBUTE_SPAN_ID, "spanId", FORM_ID},          {ATTRIBUTE_TRACE_ID, "traceId", FORM_ID},
    {ATTRIBUTE_TRACE_ID, "traceIdHi", FORM_ID_HIGH}, {ATTRIBUTE_TRACE_ID, "traceIdLo", FORM_ID_LOW},
    {ATTRIBUTE_SPAN_ID, ATTRIBUTE_SPAN_ID, FORM_ID}, {ATTRIBUTE_TRACE_ID, ATTRIBUTE_TRACE_ID, FORM_ID},
};

/* Planning */

bool jfr_field_suits_attribute(const struct jfr_field *field)
{
    static const char *common[] = {"startTime", "duration", "eventThread", "sampledThread", "stackTrace"};

    return !field->is_array && (field->is_reference || field->type->layout != JFR_FIELDS) &&
           !string_list_has((struct string_list){common, COUNT_OF(common)}, field->name);
}

/* A recording has no sample labels that could make series, so such keys become attributes too. */
static bool is_asked_for(const struct decode_options *options, const char *key)
{
    return string_list_has(options->attributes, key) || string_list_has(options->sample_labels, key);
}

typedef ARRAY(struct planned_attribute) planned_array;

static void plan_rule(planned_array *planned, const struct jfr_field *field, struct jfr_attribute_rule rule,
                      struct arena *arena)
{
    if (rule.key && strcmp(rule.field_name, field->name) == 0)
        array_add(arena, planned, (struct planned_attribute){rule.key, field, rule.form});
}

struct jfr_attribute_plan jfr_attribute_plan_make(const struct jfr_type *type, struct jfr_attribute_rule own,
                                                  const struct decode_options *options, struct arena *arena)
{
    planned_array planned = {0};

    /* A lock's owner is a thread, so it would split samples as much as threads do. It is kept only with threads, or if
     * it is asked for. */
    if (own.key && strcmp(own.key, ATTRIBUTE_OWNER) == 0 && !options->split_threads && !is_asked_for(options, own.key))
        own.key = NULL;
    for (size_t i = 0; i < type->field_count; i++) {
        const struct jfr_field *field = &type->fields[i];
        if (!jfr_field_suits_attribute(field))
            continue;
        plan_rule(&planned, field, own, arena);
        if (own.form == FORM_HOST)
            plan_rule(&planned, field, (struct jfr_attribute_rule){own.key, "address"}, arena);
        for (size_t j = 0; j < COUNT_OF(request_rules); j++)
            plan_rule(&planned, field, request_rules[j], arena);
        if (options->contexts)
            plan_rule(&planned, field, (struct jfr_attribute_rule){"", "contextId", FORM_CONTEXT}, arena);
        if (options->contexts && is_asked_for(options, "span_name"))
            plan_rule(&planned, field, (struct jfr_attribute_rule){"span_name", "spanName", FORM_CONTEXT_STRING},
                      arena);
        if (is_asked_for(options, field->name))
            plan_rule(&planned, field, (struct jfr_attribute_rule){field->name, field->name}, arena);
    }
    return (struct jfr_attribute_plan){type, planned.items, planned.count};
}

/* Copying */

uint32_t jfr_attributes_copy_details(struct jfr_attributes *attributes, const struct jfr_attribute_plan *plan,
                                     struct bytes body)
{
    struct arena *scratch = attributes->stacks->scratch;
    struct cursor in = {body.data, body.data + body.size, false};
    const struct planned_attribute *next = plan->items, *end = next + plan->count;

    attributes->buffer.count = 0;
    for (const struct jfr_field *field = plan->type->fields; next < end; field++) {
        const uint8_t *start = in.next;
        jfr_skip_field(&in, field);
        if (next->field == field && !in.failed)
            byte_array_append(scratch, &attributes->buffer, start, (size_t)(in.next - start));
        while (next < end && next->field == field)
            next++;
    }

    struct bytes details = byte_array_view(&attributes->buffer);
    XXH128_hash_t hash = XXH3_128bits_withSeed(details.data, details.size, hash_seed);
    size_t known = attributes->details.count;
    uint32_t id = table_intern(scratch, &attributes->details, &hash);
    if (id == known) {
        const uint8_t *copy = (const uint8_t *)arena_copy(scratch, details);
        attributes->details.items[id].bytes = copy ? (struct bytes){copy, details.size} : bytes_of("");
    }
    return id + 1;
}

/* Spelling */

/* The state of building one set. */
struct speller {
    struct jfr_stacks *stacks;
    json_t *set;
    uint64_t id_high;
};

static void add(struct speller *speller, const char *key, struct bytes value)
{
    if (!attributes_add(speller->set, key, value))
        speller->stacks->scratch->failure = ARENA_OUT_OF_MEMORY;
}

/* Spells a value of a primitive type as Java does. A number has the width of its type, and a sign. */
static struct label spell_primitive(struct jfr_value value)
{
    const char *type = value.type->name;
    uint64_t bits = jfr_value_number(value);
    struct label label;

    if (value.type->layout == JFR_FLOAT || value.type->layout == JFR_DOUBLE)
        snprintf(label.text, sizeof label.text, "%.*g", value.type->layout == JFR_FLOAT ? 7 : 15,
                 jfr_value_real(value));
    else if (strcmp(type, "boolean") == 0)
        snprintf(label.text, sizeof label.text, "%s", bits ? "true" : "false");
    else
        snprintf(label.text, sizeof label.text, "%" PRId64,
                 strcmp(type, "int") == 0     ? (int32_t)bits
                 : strcmp(type, "short") == 0 ? (int16_t)bits
                 : strcmp(type, "byte") == 0  ? (int8_t)bits
                                              : (int64_t)bits);
    return label;
}

static void add_as_is(struct speller *speller, const char *key, struct jfr_value value)
{
    if (value.type && value.type->layout != JFR_FIELDS && value.type->layout != JFR_STRING)
        add(speller, key, bytes_of(spell_primitive(value).text));
    else
        add(speller, key, jfr_stacks_spell(speller->stacks, value));
}

static void add_id(struct speller *speller, const char *key, uint64_t high, uint64_t low, bool has_two_halves)
{
    struct label id;

    snprintf(id.text, sizeof id.text, "%016" PRIx64 "%016" PRIx64, high, low);
    if (high || low)
        add(speller, key, bytes_of(id.text + (has_two_halves ? 0 : 16)));
}

/* Pyroscope's integrations with tracers have also put the span's id into a label, under either of two names. */
static void add_context(struct speller *speller, uint64_t context)
{
    const struct decode_options *options = speller->stacks->options;
    const char *key, *value;

    for (size_t i = 0; jfr_contexts_label(options->contexts, context, i, &key, &value); i++) {
        struct request_id id;
        if (request_id_read(bytes_of(key), bytes_of(value), &id))
            add(speller, id.key, bytes_of(id.value));
        if (!attribute_is_id(key) && is_asked_for(options, key))
            add(speller, key, bytes_of(value));
    }
}

static void add_planned(struct speller *speller, const struct planned_attribute *planned, struct jfr_value value)
{
    struct jfr_stacks *stacks = speller->stacks;
    uint64_t number = jfr_value_number(value);

    switch (planned->form) {
    case FORM_HOST: /* The JDK gives all Unix sockets this host, and their paths as their addresses. */
        if (!bytes_equal(jfr_stacks_spell(stacks, value), bytes_of("Unix domain socket")))
            add_as_is(speller, planned->key, value);
        break;
    case FORM_OLD_OBJECT:
        add_as_is(speller, planned->key, jfr_value_member(stacks->pools, value, "type"));
        break;
    case FORM_ID_HIGH:
        speller->id_high = number;
        break;
    case FORM_ID_LOW:
        add_id(speller, planned->key, speller->id_high, number, true);
        break;
    case FORM_CONTEXT:
        add_context(speller, number);
        break;
    case FORM_CONTEXT_STRING:
        add(speller, planned->key, bytes_of(jfr_contexts_string(stacks->options->contexts, number)));
        break;
    default:
        if (planned->form == FORM_ID && value.type && value.type->layout == JFR_VARINT)
            add_id(speller, planned->key, 0, number, false);
        else
            add_as_is(speller, planned->key, value);
    }
}

static void add_details(struct speller *speller, const struct jfr_attribute_plan *plan, struct bytes details)
{
    struct cursor in = {details.data, details.data + details.size, false};

    for (size_t i = 0; i < plan->count && cursor_left(&in); i++) {
        const struct jfr_field *field = plan->items[i].field;
        add_planned(speller, &plan->items[i], jfr_value_of_field(speller->stacks->pools, field, in));
        if (i + 1 < plan->count && plan->items[i + 1].field != field)
            jfr_skip_field(&in, field);
    }
}

static uint32_t make_set(struct jfr_attributes *attributes, const struct jfr_attribute_sources *sources)
{
    const struct jfr_attribute_plan *plan = sources->plan;
    struct speller speller = {attributes->stacks, json_object()};

    if (plan->class_field)
        add_as_is(&speller, ATTRIBUTE_CLASS,
                  jfr_pools_find(speller.stacks->pools, plan->class_field->type, sources->class));
    if (plan->operation)
        add(&speller, ATTRIBUTE_OPERATION, bytes_of(plan->operation));
    if (sources->state)
        add(&speller, ATTRIBUTE_STATE, bytes_of(sources->state));
    if (sources->details)
        add_details(&speller, plan, attributes->details.items[sources->details - 1].bytes);

    uint32_t id = attributes_intern(&speller.stacks->tree->strings, speller.set);
    json_decref(speller.set);
    return id;
}

uint32_t jfr_attributes_resolve(struct jfr_attributes *attributes, const struct jfr_attribute_sources *sources)
{
    size_t known = attributes->sets.count;
    uint32_t index = table_intern(attributes->stacks->scratch, &attributes->sets, sources);

    if (index == known)
        attributes->sets.items[index].id = make_set(attributes, sources);
    return index == NO_ID ? 0 : attributes->sets.items[index].id;
}

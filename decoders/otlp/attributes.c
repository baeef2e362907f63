/* decoders/otlp/attributes.c: a sample keeps its own attributes and those of its profile. The exceptions are those that
 * would split samples for little gain, and are kept only on request. If a sample has too many, its ids come first, and
 * then what was asked for. */
#include "decoders/otlp/attributes.h"

#include <nettle/base16.h>

#include "core/scanner.h"
#include "core/text.h"

/* OpenTelemetry's eBPF profiler puts this before the keys of Go's pprof labels. */
#define GO_LABEL_PREFIX "process.context.label."

static const char *only_on_request[] = {"thread.id", "cpu.logical_number"};
/* A converter uses such keys for what pprof has and OTLP lacks, such as comments. */
static const char *const bookkeeping_prefixes[] = {"pprof.", "stackwell."};

enum priority { PRIORITY_ID, PRIORITY_REQUESTED, PRIORITY_USUAL, PRIORITY_NEVER };

/* The work on one combination of attributes. */
struct builder {
    struct otlp_attributes *attributes;
    json_t *set, *labels;
    uint32_t thread;
};

static void add(struct builder *builder, const char *key, const char *value)
{
    struct otlp_attributes *attributes = builder->attributes;
    bool is_lost = strlen(key) > ATTRIBUTE_KEY_MAX_BYTES || !text_is_valid(bytes_of(key));

    if (!is_lost && !attributes_add(builder->set, key, bytes_of(value)))
        attributes->scratch->failure = ARENA_OUT_OF_MEMORY;
    attributes->has_lost_any |= is_lost || !json_object_get(builder->set, key);
}

static void add_id(struct builder *builder, const char *key, ProtobufCBinaryData id)
{
    char digits[BASE16_ENCODE_LENGTH(OTLP_TRACE_ID_BYTES) + 1] = "";

    base16_encode_update(digits, id.len, id.data);
    if (digits[strspn(digits, "0")]) /* An id of zeros means that there is none. */
        add(builder, key, digits);
}

/* async-profiler's converter writes a thread as "[NAME tid=123]". */
static uint32_t add_thread(struct otlp_attributes *attributes, const char *text)
{
    struct bytes name = bytes_of(text), inner = name;
    char printable[LABEL_MAX_BYTES + 1];

    if (!attributes->options->raw && scan_literal(&inner, "[") && scan_suffix(&inner, "]") &&
        bytes_start_with(scan_last_word(&inner), "tid=") && inner.size)
        name = inner;
    text_printable(printable, sizeof printable, name);
    return string_table_add(attributes->strings, printable);
}

static enum priority priority_of(const struct decode_options *options, const struct otlp_attribute *attribute)
{
    if (string_list_has(options->attributes, attribute->key))
        return PRIORITY_REQUESTED;
    if (text_starts_with_any(attribute->key, bookkeeping_prefixes, COUNT_OF(bookkeeping_prefixes)))
        return PRIORITY_NEVER;
    /* An attribute with a unit is a measurement, such as the size of an allocation. */
    bool splits_samples =
        attribute->has_unit ||
        string_list_has((struct string_list){only_on_request, COUNT_OF(only_on_request)}, attribute->key);
    return splits_samples ? PRIORITY_NEVER : PRIORITY_USUAL;
}

/* The labels of the resource win if a key is in both. */
static void add_label(struct builder *builder, const struct otlp_attribute *attribute)
{
    char value[LABEL_MAX_BYTES + 1];

    if (!builder->labels)
        builder->labels = labels_parse(builder->attributes->resource->origin.labels);
    text_printable(value, sizeof value, bytes_of(attribute->value));
    if (!json_object_get(builder->labels, attribute->key) &&
        json_object_set_new(builder->labels, attribute->key, json_string(value)) != 0)
        builder->attributes->scratch->failure = ARENA_OUT_OF_MEMORY;
}

/* Adds the attribute if it has that priority. */
static void add_attribute(struct builder *builder, struct otlp_attribute *attribute, enum priority priority)
{
    const struct decode_options *options = builder->attributes->options;
    struct request_id id;

    if (strncmp(attribute->key, GO_LABEL_PREFIX, strlen(GO_LABEL_PREFIX)) == 0)
        attribute->key += strlen(GO_LABEL_PREFIX);
    if (!*attribute->key || !*attribute->value)
        return;
    if (strcmp(attribute->key, OTLP_THREAD_NAME) == 0) {
        builder->thread = builder->thread ? builder->thread : add_thread(builder->attributes, attribute->value);
    } else if (request_id_read(bytes_of(attribute->key), bytes_of(attribute->value), &id)) {
        if (priority == PRIORITY_ID && *id.value)
            add(builder, id.key, id.value);
    } else if (string_list_has(options->sample_labels, attribute->key)) {
        add_label(builder, attribute);
    } else if (priority == priority_of(options, attribute)) {
        add(builder, attribute->key, attribute->value);
    }
}

static void add_attributes(struct builder *builder, const int32_t *positions, size_t count, enum priority priority)
{
    struct otlp_attribute attribute;
    char key[ATTRIBUTE_KEY_MAX_BYTES + sizeof GO_LABEL_PREFIX + 1], value[2 * LABEL_MAX_BYTES];

    for (size_t i = 0; i < MIN(count, OTLP_MAX_ATTRIBUTES); i++) {
        otlp_attribute_at(&attribute, builder->attributes->dictionary, positions[i]);
        /* Many samples can refer to one long string, so it is first cut to a little more than will be kept. */
        snprintf(key, sizeof key, "%.*s", (int)sizeof key - 1, attribute.key);
        snprintf(value, sizeof value, "%.*s", (int)sizeof value - 1, attribute.value);
        attribute.key = key;
        attribute.value = value;
        add_attribute(builder, &attribute, priority);
    }
}

static void build_context(struct otlp_attributes *attributes, const Otlp__Sample *sample, struct otlp_context *context)
{
    const Otlp__Profile *profile = attributes->profile;
    struct builder builder = {attributes, json_object()};

    if (sample->link_index) {
        add_id(&builder, ATTRIBUTE_SPAN_ID, attributes->dictionary->link_table[sample->link_index]->span_id);
        add_id(&builder, ATTRIBUTE_TRACE_ID, attributes->dictionary->link_table[sample->link_index]->trace_id);
    }
    for (enum priority priority = PRIORITY_ID; priority < PRIORITY_NEVER; priority++) {
        add_attributes(&builder, sample->attribute_indices, sample->n_attribute_indices, priority);
        add_attributes(&builder, profile->attribute_indices, profile->n_attribute_indices, priority);
    }
    if (attributes->resource->process_id)
        add(&builder, OTLP_PROCESS_ID, attributes->resource->process_id);
    context->thread = builder.thread;
    context->attributes = attributes_intern(attributes->strings, builder.set);
    context->labels = builder.labels ? attributes_intern(attributes->strings, builder.labels) : 0;
    json_decref(builder.set);
    json_decref(builder.labels);
}

struct otlp_context otlp_attributes_of_sample(struct otlp_attributes *attributes, const Otlp__Sample *sample)
{
    uint64_t digest = otlp_digest_context(attributes->digest, sample);
    size_t known = attributes->known.count;
    uint32_t id = table_intern(attributes->scratch, &attributes->known, &digest);

    if (id == NO_ID)
        return (struct otlp_context){0};
    if (id == known)
        build_context(attributes, sample, &attributes->known.items[id]);
    return attributes->known.items[id];
}

/* decoders/otlp/resource.c: an SDK names its service and instance. A profiler of a whole host knows only what the
 * kernel tells it, and perhaps what a collector adds from Kubernetes. So each of the two has a list of keys, of which
 * the first with a value counts.
 *
 * Such a profiler makes a resource for each process, however short its life. A series for each would soon fill any
 * limit, so the process's id is no label. */
#include "decoders/otlp/resource.h"

#include "core/scanner.h"
#include "core/text.h"

#define SHORT_CONTAINER_ID_BYTES 12 /* Docker shows this much of an id. */

static const char *const service_keys[] = {OTLP_SERVICE_NAME,        "k8s.deployment.name", "k8s.statefulset.name",
                                           "k8s.daemonset.name",     "k8s.container.name",  "container.name",
                                           "process.executable.name"};
static const char *const instance_keys[] = {OTLP_INSTANCE_ID, "k8s.pod.name", "container.id", "host.name"};

/* These keys do not become labels: they are stored elsewhere, differ for each process, or often hold passwords. */
static const char *unlabelled_keys[] = {OTLP_SERVICE_NAME,     OTLP_INSTANCE_ID, OTLP_PROCESS_ID,
                                        "process.parent_pid",  "process.vpid",   "process.creation.time",
                                        "process.command_line"};

/* If there are too many labels, those with these prefixes are left out first. */
static const char *const low_priority_prefixes[] = {"telemetry.", "os.", "process.", "host."};

/* Returns an object with the first value of each key, as printable text within the limits of a label. */
static json_t *read_attributes(const Otlp__Dictionary *dictionary, const Otlp__Resource *resource, struct arena *arena)
{
    json_t *attributes = json_object();
    char key[LABEL_KEY_MAX_BYTES + 1], value[LABEL_VALUE_MAX_BYTES + 1];
    struct otlp_attribute attribute;

    for (size_t i = 0; resource && i < MIN(resource->n_attributes, OTLP_MAX_ATTRIBUTES); i++) {
        otlp_attribute_of_resource(&attribute, dictionary, resource->attributes[i]);
        text_printable(key, sizeof key,
                       (struct bytes){(const uint8_t *)attribute.key, strnlen(attribute.key, sizeof key)});
        text_printable(value, sizeof value,
                       (struct bytes){(const uint8_t *)attribute.value, strnlen(attribute.value, sizeof value + 3)});
        if (*key && *value && !json_object_get(attributes, key) &&
            json_object_set_new(attributes, key, json_string(value)) != 0)
            arena->failure = ARENA_OUT_OF_MEMORY;
    }
    return attributes;
}

static const char *choose_name(const json_t *attributes, const char *const *keys, size_t count, const char *otherwise,
                               struct arena *arena)
{
    for (size_t i = 0; i < count; i++) {
        const char *value = labels_get(attributes, keys[i]);
        int most_bytes = strcmp(keys[i], "container.id") == 0 && strspn(value, HEX_DIGITS) > SHORT_CONTAINER_ID_BYTES
                             ? SHORT_CONTAINER_ID_BYTES
                             : LABEL_VALUE_MAX_BYTES;
        if (*value)
            return arena_printf(arena, "%.*s", most_bytes, value);
    }
    return otherwise;
}

/* Adds either the attributes of low priority, or all the others. Returns whether all of them fit. */
static bool add_labels(json_t *labels, json_t *attributes, bool low_priority, struct arena *arena)
{
    struct error refusal = {0};

    for (void *at = json_object_iter(attributes); at; at = json_object_iter_next(attributes, at)) {
        const char *key = json_object_iter_key(at), *value = labels_get(attributes, key);
        if (text_starts_with_any(key, low_priority_prefixes, COUNT_OF(low_priority_prefixes)) != low_priority ||
            string_list_has((struct string_list){unlabelled_keys, COUNT_OF(unlabelled_keys)}, key))
            continue;
        if (strcmp(key, "service") == 0 || strcmp(key, "instance") == 0) /* Prometheus renames such labels too. */
            key = arena_printf(arena, "exported_%s", key);
        if (!json_object_get(labels, key) && !labels_add(labels, key, value, &refusal) && refusal.kind == ERROR_SYSTEM)
            arena->failure = ARENA_OUT_OF_MEMORY;
    }
    return !refusal.kind;
}

struct otlp_resource otlp_resource_read(const Otlp__Dictionary *dictionary, const Otlp__Resource *resource,
                                        const struct origin *given, const struct decode_options *options,
                                        struct arena *arena)
{
    json_t *attributes = read_attributes(dictionary, resource, arena), *labels = labels_parse(given->labels);
    struct otlp_resource result = {*given, choose_name(attributes, &(const char *){OTLP_PROCESS_ID}, 1, NULL, arena)};

    if (!options->keeps_service)
        result.origin.service = choose_name(attributes, service_keys, COUNT_OF(service_keys), given->service, arena);
    if (!options->keeps_instance) {
        result.origin.instance =
            choose_name(attributes, instance_keys, COUNT_OF(instance_keys), given->instance, arena);
        result.is_one_process = *labels_get(attributes, OTLP_INSTANCE_ID);
    }
    result.has_lost_labels = !add_labels(labels, attributes, false, arena);
    result.has_lost_labels |= !add_labels(labels, attributes, true, arena);
    result.origin.labels = labels_format(arena, labels);
    json_decref(attributes);
    json_decref(labels);
    return result;
}

/* decoders/pprof/attributes.c: most labels are not kept, such as the size that each sample of a Go heap profile has. So
 * each key is compared only once, and a set is built only for a combination of values that is new. */
#include "decoders/pprof/attributes.h"

#include <inttypes.h>

#include "core/text.h"

void pprof_attributes_keep(struct pprof_attributes *attributes, const char *key)
{
    if (key && attributes->key_count < ATTRIBUTES_MAX_COUNT &&
        !string_list_has((struct string_list){attributes->keys, attributes->key_count}, key))
        attributes->keys[attributes->key_count++] = key;
}

uint32_t pprof_label_value(const struct pprof_index *index, const struct pprof_label *label,
                           struct string_table *values)
{
    char value[LABEL_MAX_BYTES + 1] = "";

    if (label->str)
        text_printable(value, sizeof value, index->strings.items[label->str]);
    else if (label->num || label->num_unit)
        snprintf(value, sizeof value, "%" PRId64, label->num);
    return string_table_add(values, value);
}

/* Returns the place of a key in `keys`, or their count if it is not kept. */
static size_t find_place(struct pprof_attributes *attributes, int64_t key)
{
    uint8_t *place = &attributes->places[key];

    if (!*place) {
        while (*place < attributes->key_count &&
               !bytes_equal(attributes->index->strings.items[key], bytes_of(attributes->keys[*place])))
            ++*place;
        ++*place;
    }
    return *place - 1U;
}

static uint32_t make_set(struct pprof_attributes *attributes, const struct attribute_values *values)
{
    json_t *set = json_object();

    for (size_t i = 0; i < attributes->key_count; i++)
        if (values->ids[i] &&
            json_object_set_new(set, attributes->keys[i],
                                json_string(string_table_get(&attributes->values, values->ids[i]))) != 0)
            attributes->scratch->failure = ARENA_OUT_OF_MEMORY;
    uint32_t id = attributes_intern(attributes->strings, set);
    json_decref(set);
    return id;
}

uint32_t pprof_attributes_of_sample(struct pprof_attributes *attributes, const struct pprof_sample *sample)
{
    struct attribute_values values = {0};
    bool has_any = false;

    if (!attributes->places && string_table_init(&attributes->values, attributes->scratch))
        attributes->places = arena_array(attributes->scratch, attributes->index->strings.count, 1);
    for (size_t i = 0; attributes->places && i < sample->label_count; i++) {
        size_t place = find_place(attributes, sample->labels[i].key);
        if (place == attributes->key_count || values.ids[place]) /* The first value of a key counts. */
            continue;
        values.ids[place] = pprof_label_value(attributes->index, &sample->labels[i], &attributes->values);
        has_any = true;
    }
    size_t known = attributes->known.count;
    uint32_t id = has_any ? table_intern(attributes->scratch, &attributes->known, &values) : NO_ID;
    if (id == NO_ID)
        return 0;
    if (id == known)
        attributes->known.items[id].set = make_set(attributes, &values);
    return attributes->known.items[id].set;
}

struct limiter {
    size_t count;
    char value[LABEL_MAX_BYTES + 1];
};

static const char *keep_within_limits(void *context, const char *key, const char *value)
{
    struct limiter *limiter = context;

    if (!*key || !*value || strlen(key) > ATTRIBUTE_KEY_MAX_BYTES || limiter->count++ >= ATTRIBUTES_MAX_COUNT)
        return NULL;
    text_printable(limiter->value, sizeof limiter->value, bytes_of(value));
    return limiter->value;
}

uint32_t pprof_attributes_forwarded(struct pprof_attributes *attributes, int64_t string)
{
    if (!attributes->forwarded)
        attributes->forwarded =
            arena_array(attributes->scratch, attributes->index->strings.count, sizeof *attributes->forwarded);
    if (!attributes->forwarded)
        return 0;
    if (!attributes->forwarded[string]) {
        const char *text = arena_copy(attributes->scratch, attributes->index->strings.items[string]);
        attributes->forwarded[string] =
            attributes_rewrite(attributes->strings, text ? text : "", keep_within_limits, &(struct limiter){0}) + 1;
    }
    return attributes->forwarded[string] - 1;
}

/* decoders/pprof/attributes.c: most labels are not kept, such as the size that each sample of a Go heap profile has. So
 * each key is compared only once, and a set is built only for a combination of values that is new. */
#include "decoders/pprof/attributes.h"

#include <assert.h>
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
static uint8_t find_place(const struct pprof_attributes *attributes, struct bytes key)
{
    uint8_t place = 0;

    while (place < attributes->key_count && !bytes_equal(key, bytes_of(attributes->keys[place])))
        place++;
    return place;
}

static struct key_use find_use(struct pprof_attributes *attributes, int64_t key)
{
    struct key_use *use = &attributes->uses[key];
    struct bytes text = attributes->index->strings.items[key];

    if (!use->is_known)
        *use = (struct key_use){true, request_id_may_have_key(text), find_place(attributes, text)};
    return *use;
}

/* The first value of a key counts. */
static void add_label(struct pprof_attributes *attributes, const struct pprof_label *label,
                      struct attribute_values *values)
{
    struct key_use use = find_use(attributes, label->key);
    struct request_id id;

    if (!use.may_be_id && use.place == attributes->key_count)
        return;

    uint32_t value = pprof_label_value(attributes->index, label, &attributes->values);
    if (use.may_be_id &&
        request_id_read(attributes->index->strings.items[label->key], attributes->values.strings.items[value], &id)) {
        uint8_t place = find_place(attributes, bytes_of(id.key));
        assert(place < attributes->key_count && "ids are always kept");
        if (!values->ids[place])
            values->ids[place] = string_table_add(&attributes->values, id.value);
        if (place == use.place)
            return;
    }
    if (use.place < attributes->key_count && !values->ids[use.place])
        values->ids[use.place] = value;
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

    if (!attributes->uses && string_table_init(&attributes->values, attributes->scratch))
        attributes->uses = arena_array(attributes->scratch, attributes->index->strings.count, sizeof *attributes->uses);
    for (size_t i = 0; attributes->uses && i < sample->label_count; i++)
        add_label(attributes, &sample->labels[i], &values);

    bool has_any = memcmp(&values, &(struct attribute_values){0}, sizeof values) != 0;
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

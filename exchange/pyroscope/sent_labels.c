/* exchange/pyroscope/sent_labels.c: Pyroscope refuses a series of too many labels. Leaving some out would merge series
 * that differ only in those, and Pyroscope can take their profiles for copies of each other. So the last labels, in the
 * order of their names, travel together as the value of one. A Stackwell that receives them separates them again. */
#include "exchange/pyroscope/sent_labels.h"

#include <inttypes.h>
#include <xxhash.h>

/* Pyroscope allows 30 by default, and counts the sample label of the thread among them. */
#define SERIES_MAX_LABELS 29

/* Labels that are too long for one value are replaced by their hash, which still keeps the series apart. */
static const char *packed_value(const json_t *labels, struct arena *arena)
{
    const char *text = labels_format(arena, labels);

    if (strlen(text) <= LABEL_VALUE_MAX_BYTES)
        return text;
    return arena_printf(arena, "%zu labels with the hash %016" PRIx64, json_object_size(labels),
                        (uint64_t)XXH3_64bits(text, strlen(text)));
}

/* Returns the stored labels, in the order of their names, but for those whose names are Pyroscope's own. */
static json_t *labels_to_send(const struct origin *origin)
{
    json_t *labels = labels_parse(origin->labels), *value;
    const char *name;
    void *next;

    json_object_foreach_safe(labels, next, name, value)
    {
        if (bytes_start_with(bytes_of(name), "__") || strcmp(name, "service_name") == 0)
            json_object_del(labels, name);
    }
    return labels;
}

void sent_labels_set(Pyro__PushedSeries *series, const char *name, const struct origin *origin, struct arena *arena)
{
    /* "__delta__" tells Pyroscope that it must not subtract the previous profile from this one. */
    const char *const standard[][2] = {
        {"__name__", name}, {"__delta__", "false"}, {"service_name", origin->service}, {"instance", origin->instance}};
    ARRAY(Pyro__Label *) labels = {0};
    json_t *stored = labels_to_send(origin), *more = json_object();
    bool has_too_many = COUNT_OF(standard) + json_object_size(stored) > SERIES_MAX_LABELS, ok = stored && more;

    for (size_t i = 0; i < COUNT_OF(standard); i++)
        array_add(arena, &labels, label_new(standard[i][0], standard[i][1], arena));
    for (void *at = json_object_iter(stored); at; at = json_object_iter_next(stored, at)) {
        const char *key = json_object_iter_key(at);
        if (has_too_many && (labels.count == SERIES_MAX_LABELS - 1 || strcmp(key, MORE_LABELS) == 0)) {
            ok &= json_object_set(more, key, json_object_iter_value(at)) == 0;
        } else {
            const char *value = arena_printf(arena, "%s", labels_get(stored, key));
            array_add(arena, &labels, label_new(arena_printf(arena, "%s", key), value, arena));
        }
    }
    if (has_too_many)
        array_add(arena, &labels, label_new(MORE_LABELS, packed_value(more, arena), arena));
    if (!ok)
        arena->failure = ARENA_OUT_OF_MEMORY;
    json_decref(stored);
    json_decref(more);
    series->labels = labels.items;
    series->n_labels = labels.count;
}

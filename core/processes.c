/* core/processes.c: one pass over the windows remembers the latest base of each instance and event. Comparing labels is
 * slow, so each series also remembers its last comparison. */
#include "core/processes.h"

/* Whether `series` has all the labels of `base`, and only sample labels besides. */
static bool is_split_off(const struct profile *profile, const struct series *series, const struct series *base)
{
    json_t *labels = labels_parse(profile_string(profile, series->labels));
    json_t *base_labels = labels_parse(profile_string(profile, base->labels));
    bool matches = series->labels != base->labels &&
                   strcmp(labels_get(labels, LABEL_PROCESS), labels_get(base_labels, LABEL_PROCESS)) == 0;

    for (void *at = json_object_iter(base_labels); matches && at; at = json_object_iter_next(base_labels, at))
        matches = json_equal(json_object_iter_value(at), json_object_get(labels, json_object_iter_key(at)));
    json_decref(labels);
    json_decref(base_labels);
    return matches;
}

/* The series of one instance, event and kind, which differ only in their labels or their unit. */
struct family {
    struct family_key {
        uint32_t service, instance, event, kind;
    } key;
    uint32_t base_plus_one; /* This is the index of its latest base window plus 1, or 0. */
};

struct series_facts {
    uint32_t family;
    uint32_t compared_with; /* It is the series, plus 1, for which `is_split_off` is the answer. */
    bool is_split_off;
};

uint32_t *processes_find_bases(const struct profile *profile, const bool *is_included, struct arena *arena)
{
    uint32_t *bases = arena_array(arena, profile->windows.count, sizeof *bases);
    struct series_facts *facts = arena_array(arena, profile->series.count, sizeof *facts);
    TABLE(struct family) families = {0};

    for (size_t i = 0; facts && i < profile->series.count; i++) {
        const struct series *series = &profile->series.items[i];
        struct family_key key = {series->service, series->instance, series->event, series->kind};
        facts[i].family = table_intern(arena, &families, &key);
    }
    if (!bases || !facts || arena->failure)
        return NULL;
    for (uint32_t i = 0; families.items && i < profile->windows.count; i++) {
        if (is_included && !is_included[i])
            continue;
        const struct window *window = &profile->windows.items[i];
        struct series_facts *own = &facts[window->series];
        uint32_t *base_plus_one = &families.items[own->family].base_plus_one;
        const struct window *base = *base_plus_one ? &profile->windows.items[*base_plus_one - 1] : window;
        bool is_same_time = base->end_ms == window->end_ms && base->series != window->series;
        if (is_same_time && own->compared_with != base->series + 1) {
            own->compared_with = base->series + 1;
            own->is_split_off =
                is_split_off(profile, &profile->series.items[window->series], &profile->series.items[base->series]);
        }
        if (!is_same_time || !own->is_split_off)
            *base_plus_one = i + 1;
        bases[i] = *base_plus_one - 1;
    }
    return bases;
}

/* decoders/jfr/contexts.c: the labels of all contexts are in one array, and each context has a stretch of it. */
#include "decoders/jfr/contexts.h"

/* Each sample of a context looks through its labels, so further ones are ignored. */
#define CONTEXT_MAX_LABELS 256

struct context_string {
    uint64_t id;
    const char *text;
};

struct context {
    uint64_t id;
    size_t first, count;
};

void jfr_contexts_add_string(struct jfr_contexts *contexts, uint64_t id, const char *text, struct arena *arena)
{
    uint32_t index = table_intern(arena, &contexts->strings, &id);

    if (index != NO_ID)
        contexts->strings.items[index].text = text;
}

void jfr_contexts_add_label(struct jfr_contexts *contexts, uint64_t context, struct context_label label,
                            struct arena *arena)
{
    uint32_t index = table_intern(arena, &contexts->contexts, &context);

    if (index == NO_ID || !array_reserve(arena, &contexts->labels, 1))
        return;

    struct context *own = &contexts->contexts.items[index];
    if (own->first + own->count != contexts->labels.count) /* The context is new, or replaces one of the same id. */
        *own = (struct context){context, contexts->labels.count};
    if (own->count < CONTEXT_MAX_LABELS) {
        contexts->labels.items[contexts->labels.count++] = label;
        own->count++;
    }
}

const char *jfr_contexts_string(const struct jfr_contexts *contexts, uint64_t id)
{
    uint32_t index = table_find(&contexts->strings, &id);

    return index == NO_ID ? "" : contexts->strings.items[index].text;
}

bool jfr_contexts_label(const struct jfr_contexts *contexts, uint64_t context, size_t index, const char **key,
                        const char **value)
{
    uint32_t found = table_find(&contexts->contexts, &context);

    if (found == NO_ID || index >= contexts->contexts.items[found].count)
        return false;

    struct context_label label = contexts->labels.items[contexts->contexts.items[found].first + index];
    *key = jfr_contexts_string(contexts, label.key);
    *value = jfr_contexts_string(contexts, label.value);
    return true;
}

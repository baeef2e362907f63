/* storage/segment/changes.c: merges two sorted arrays in place. The samples are first moved to the end of their array,
 * so the result, which is written from its start, never overtakes them. */
#include "storage/segment/changes.h"

static int64_t add_wrapping(int64_t number, int64_t change)
{
    return (int64_t)((uint64_t)number + (uint64_t)change);
}

void changes_apply(sample_array *samples, const sample_array *changes, struct arena *arena)
{
    if (!changes->count || !array_reserve(arena, samples, changes->count))
        return;

    struct sample *out = samples->items, *next = out + changes->count, *end = next + samples->count;
    memmove(next, out, samples->count * sizeof *out);
    for (const struct sample *change = changes->items; change < changes->items + changes->count; change++) {
        while (next < end && sample_compare(next, change) < 0)
            *out++ = *next++;
        struct sample before = next < end && sample_compare(next, change) == 0 ? *next++ : (struct sample){0};
        *out = *change;
        out->count = add_wrapping(before.count, change->count);
        out->value = add_wrapping(before.value, change->value);
        out += out->count || out->value;
    }
    memmove(out, next, (size_t)(end - next) * sizeof *out);
    samples->count = (size_t)(out - samples->items) + (size_t)(end - next);
}

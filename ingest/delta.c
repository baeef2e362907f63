/* ingest/delta.c: the ids of strings, frames and stacks differ from one snapshot to the next, so samples are matched by
 * a 64-bit hash of their content. A baseline is a table from that hash to two numbers, and is far smaller than the
 * profile.
 *
 * A counter never falls or vanishes while its process lives. If one does, the process has restarted. */
#include "ingest/delta.h"

#include <xxhash.h>

static uint64_t hash_string(const struct profile *profile, uint32_t id, uint64_t hash)
{
    struct bytes text = profile->tree.strings.strings.items[id];

    return XXH3_64bits_withSeed(text.data, text.size, hash);
}

static uint64_t hash_words(uint64_t first, uint64_t second)
{
    const uint64_t words[] = {first, second};

    return XXH3_64bits_withSeed(words, sizeof words, hash_seed);
}

/* Returns a hash of each sample's series, attributes and stack, in the profile's arena, or NULL if that fails. A node
 * comes after its parent, so one pass hashes every stack. */
static uint64_t *hash_rows(const struct profile *profile)
{
    const struct call_tree *tree = &profile->tree;
    uint64_t *frames = arena_array(profile->arena, tree->frames.count, sizeof *frames);
    uint64_t *nodes = arena_array(profile->arena, tree->nodes.count, sizeof *nodes);
    uint64_t *windows = arena_array(profile->arena, profile->windows.count, sizeof *windows);
    uint64_t *rows = arena_array(profile->arena, profile->samples.count, sizeof *rows);

    if (!frames || !nodes || !windows || !rows)
        return NULL;
    for (size_t i = 1; i < tree->frames.count; i++) {
        const struct frame *frame = &tree->frames.items[i];
        uint64_t position = hash_words(frame->address, (uint64_t)(uint32_t)frame->line << 32 | frame->flags);
        frames[i] = hash_string(profile, frame->name, hash_string(profile, frame->file, position));
    }
    for (size_t i = 1; i < tree->nodes.count; i++)
        nodes[i] = hash_words(nodes[tree->nodes.items[i].parent], frames[tree->nodes.items[i].frame]);
    for (size_t i = 0; i < profile->windows.count; i++) {
        const struct series *series = profile_window_series(profile, i);
        windows[i] = hash_string(profile, series->event, hash_string(profile, series->labels, 0));
    }
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct sample *sample = &profile->samples.items[i];
        uint64_t window = windows[sample->window];
        rows[i] = hash_words(sample->attributes ? hash_string(profile, sample->attributes, window) : window,
                             nodes[sample->node]);
    }
    return rows;
}

static bool is_cumulative(const struct profile *profile, size_t window)
{
    return profile_window_series(profile, window)->kind == KIND_CUMULATIVE;
}

bool baseline_take(struct baseline *baseline, const struct snapshot *snapshot, struct error *err)
{
    const struct profile *profile = &snapshot->profile;
    const uint64_t *rows = hash_rows(profile);

    *baseline = (struct baseline){.exists = true,
                                  .counts_are_estimates = snapshot->counts_are_estimates,
                                  .end_ms = snapshot->end_ms,
                                  .period = snapshot->period,
                                  .random_address = snapshot->random_address};
    if (!rows)
        return arena_error(profile->arena, err);
    for (size_t i = 0; i < snapshot->mapping_hashes.count; i++)
        (void)table_intern(&baseline->arena, &baseline->mapping_hashes, &snapshot->mapping_hashes.items[i]);
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct sample *sample = &profile->samples.items[i];
        if (!is_cumulative(profile, sample->window))
            continue;
        if (sample->count < 0 || sample->value < 0)
            return error_set(err, ERROR_INPUT, "a counter of %s is negative",
                             profile_string(profile, profile_window_series(profile, sample->window)->event));
        uint32_t id = table_intern(&baseline->arena, &baseline->counters, &rows[i]);
        if (id == NO_ID)
            break;
        baseline->counters.items[id].count += sample->count;
        baseline->counters.items[id].value += sample->value;
    }
    return arena_check(&baseline->arena, err);
}

void baseline_release(struct baseline *baseline)
{
    arena_release(&baseline->arena);
    *baseline = (struct baseline){0};
}

const char *baseline_reset_cause(const struct baseline *previous, const struct baseline *current)
{
    if (!previous->exists)
        return NULL;
    /* Go reads names and build ids from the disk for each profile, so they change when a file is replaced under the
     * running process. So they are compared only if a randomized address does not show that the process is the same. */
    bool is_same_process = previous->random_address && previous->random_address == current->random_address;
    /* Only a mapping that has gone shows a restart. A new one means that a library was loaded. */
    for (size_t i = 0; !is_same_process && i < previous->mapping_hashes.count; i++)
        if (table_find(&current->mapping_hashes, &previous->mapping_hashes.items[i]) == NO_ID)
            return "its memory mappings or build id changed";
    if (previous->period != current->period)
        return "its sampling period changed";
    for (size_t i = 0; i < previous->counters.count; i++) {
        const struct counter *before = &previous->counters.items[i];
        uint32_t id = table_find(&current->counters, &before->row_hash);
        if (id == NO_ID)
            return "a counter vanished";
        const struct counter *now = &current->counters.items[id];
        if ((now->count < before->count && !current->counts_are_estimates) || now->value < before->value)
            return "a counter fell";
    }
    return NULL;
}

static void subtract(struct profile *profile, const struct baseline *previous)
{
    const uint64_t *rows = hash_rows(profile);
    bool *subtracted = arena_array(profile->arena, previous->counters.count, sizeof *subtracted);

    if (!rows || !subtracted)
        return;
    for (size_t i = 0; i < profile->samples.count; i++) {
        struct sample *sample = &profile->samples.items[i];
        uint32_t id = is_cumulative(profile, sample->window) ? table_find(&previous->counters, &rows[i]) : NO_ID;
        /* Several samples can have one hash, and the baseline holds their sum. So it is subtracted only once. */
        if (id == NO_ID || subtracted[id])
            continue;
        subtracted[id] = true;
        sample->count = MAX(sample->count - previous->counters.items[id].count, 0); /* An estimate can fall. */
        sample->value -= previous->counters.items[id].value;
    }
}

bool delta_apply(struct snapshot *snapshot, const struct baseline *previous, bool is_subtracted, struct error *err)
{
    struct profile *profile = &snapshot->profile;
    enum kind kind = is_subtracted ? KIND_DELTA : KIND_CUMULATIVE;

    if (!previous->exists)
        profile_drop_kind(profile, kind);
    else if (!is_subtracted)
        subtract(profile, previous);
    for (size_t i = 0; i < profile->windows.count; i++) {
        struct window *window = &profile->windows.items[i];
        if (profile_window_series(profile, i)->kind != kind)
            continue;
        profile_set_kind(profile, i, KIND_DELTA);
        window->start_ms = window->observed_start_ms = MIN(previous->end_ms, window->end_ms);
    }
    return profile_normalize(profile, err);
}

/* storage/segment/builder.c: copies each part into one profile, and has encode.c turn that into columns. */
#include "storage/segment/builder.h"

#include "storage/segment/changes.h"

bool block_builder_init(struct block_builder *builder, struct error *err)
{
    *builder = (struct block_builder){0};
    return profile_init(&builder->profile, &builder->arena, NULL, err);
}

void block_builder_release(struct block_builder *builder)
{
    arena_release(&builder->arena);
    *builder = (struct block_builder){0};
}

int64_t block_builder_weight(const struct block_builder *builder)
{
    const struct profile *profile = &builder->profile;

    return segment_weight(tree_size_of(&profile->tree), profile->samples.count, profile->windows.count);
}

static void append_samples(struct block_builder *builder, const sample_array *samples, uint32_t window)
{
    for (size_t i = 0; i < samples->count; i++) {
        struct sample sample = samples->items[i];
        sample.window = window;
        array_add(&builder->arena, &builder->profile.samples, sample);
    }
}

/* Appends the snapshot in `translated` as changes, unless those are no fewer than its rows. Returns whether it did. */
static bool append_snapshot(struct block_builder *builder, uint32_t window)
{
    uint32_t series = builder->profile.windows.items[window].series;

    if (series >= builder->snapshots.count && !array_extend(&builder->arena, &builder->snapshots, series + 1))
        return false;
    samples_sort(builder->translated.items, builder->translated.count);

    /* The previous snapshot is turned into the changes where it is: it is negated, and the new one is added. */
    sample_array changes = builder->snapshots.items[series], snapshot = builder->translated;
    for (size_t i = 0; i < changes.count; i++) {
        changes.items[i].count = (int64_t) - (uint64_t)changes.items[i].count;
        changes.items[i].value = (int64_t) - (uint64_t)changes.items[i].value;
    }
    changes_apply(&changes, &snapshot, &builder->arena);
    bool has_changes = changes.count < snapshot.count;
    append_samples(builder, has_changes ? &changes : &snapshot, window);
    builder->snapshots.items[series] = snapshot;
    builder->translated = changes; /* Its memory serves the next window. */
    return has_changes;
}

static void append_window(struct block_builder *builder, uint32_t window, const struct profile *part, size_t first,
                          size_t end, struct tree_copy *copy)
{
    struct built_window built = {0};

    builder->translated.count = 0;
    for (size_t i = first; i < end; i++) {
        struct sample sample = sample_translate(copy, part->samples.items[i]);
        sample.window = 0;
        amount_add(&built.total, (struct amount){sample.value, sample.count});
        array_add(&builder->arena, &builder->translated, sample);
    }
    /* A thinned block is always read at once, so it must not stand for more samples than its weight says. */
    if (profile_window_series(&builder->profile, window)->kind == KIND_GAUGE &&
        !builder->profile.windows.items[window].is_thinned)
        built.has_changes = append_snapshot(builder, window);
    else
        append_samples(builder, &builder->translated, window);
    array_add(&builder->arena, &builder->windows, built);
}

bool block_builder_add(struct block_builder *builder, const struct profile *part, struct error *err)
{
    struct profile *profile = &builder->profile;
    uint32_t first_window = (uint32_t)profile->windows.count;
    struct arena scratch = {0};
    struct tree_copy copy;

    builder->added_samples += part->samples.count;
    if (tree_copy_init(&copy, &part->tree, &profile->tree, &scratch)) {
        profile_copy_windows(profile, part, &copy);
        for (size_t i = 0, first = 0, end; i < part->windows.count && !builder->arena.failure; i++, first = end) {
            end = profile_window_end(part, i, first);
            append_window(builder, first_window + (uint32_t)i, part, first, end, &copy);
        }
        for (size_t i = 0; i < part->function_totals.count; i++) {
            struct function_total total = part->function_totals.items[i];
            total.window += first_window;
            total.name = tree_copy_string(&copy, total.name);
            array_add(&builder->arena, &profile->function_totals, total);
        }
    }
    bool ok = arena_check(&scratch, err) && arena_check(&builder->arena, err);
    arena_release(&scratch);
    return ok;
}

/* storage/segment/shortcuts.c: sums up the samples of one class after another by stack, on a chain tree.
 *
 * Both shortcuts know functions only by name. An overview that kept lines apart would cut off a heavy function whose
 * weight is spread over many of them. */
#include "storage/segment/shortcuts.h"

#include "core/function_totals.h"
#include "core/graft.h"
#include "storage/segment/function_totals.h"

/* A digest keeps the series apart if that adds at most one entry for this many nodes and samples. */
#define DIGEST_SPACE_PARTS 8
/* The overview of a tree with no more nodes than this keeps all stacks whole. */
#define OVERVIEW_WHOLE_NODES 131072

/* The state of adding up the samples of a builder. Start with `builder` set, and the rest zero. */
struct summation {
    const struct block_builder *builder;
    struct arena arena;
    struct classes classes;
    struct chain_tree tree;
    int64_t *weights;            /* A window's samples are multiplied by this. */
    struct wide_amount *amounts; /* This has the sum of the current class for each chain. */
};

/* Takes the class away from all the windows that have this one. */
static void drop_class(struct summation *summation, uint8_t number)
{
    for (size_t i = 0; number && i < summation->builder->profile.windows.count; i++)
        if (summation->classes.of_window[i] == number)
            summation->classes.of_window[i] = 0;
}

/* Fills in `weights`. A gauge's samples are weighted by their time, and stay in effect until the next window that is
 * not stored as changes. */
static void weigh_windows(struct summation *summation)
{
    const struct profile *profile = &summation->builder->profile;
    uint8_t *classes = summation->classes.of_window;
    uint32_t *next_changes = arena_array(&summation->arena, profile->series.count, sizeof *next_changes);

    for (size_t i = profile->windows.count; next_changes && i-- > 0;) {
        const struct window *window = &profile->windows.items[i];
        uint32_t next = next_changes[window->series];
        bool is_gauge = profile_window_series(profile, i)->kind == KIND_GAUGE;
        summation->weights[i] = is_gauge ? time_range_length_ms(window_span(window)) : 1;
        if (next)
            summation->weights[i] = add_saturating(summation->weights[i], summation->weights[next]);
        if (next && classes[next] != classes[i]) {
            drop_class(summation, classes[next]);
            drop_class(summation, classes[i]);
        }
        next_changes[window->series] = summation->builder->windows.items[i].has_changes ? (uint32_t)i : 0;
    }
}

/* `keys` has a key for each frame. Returns false if the arena fails. */
static bool summation_start(struct summation *summation, const uint32_t *keys)
{
    const struct profile *profile = &summation->builder->profile;

    summation->weights = arena_array(&summation->arena, profile->windows.count, sizeof *summation->weights);
    if (!keys || !summation->classes.of_window || !summation->weights ||
        !chain_tree_of_profile(&summation->tree, profile, &summation->arena))
        return false;
    weigh_windows(summation);
    for (size_t frame = 1; frame < profile->tree.frames.count; frame++)
        if (!keys[frame]) /* A report treats a frame with no name as hidden, which no sum can stand for. */
            memset(summation->classes.of_window, 0, profile->windows.count);
    summation->amounts = arena_array(&summation->arena, summation->tree.chains.count, sizeof *summation->amounts);
    return summation->amounts && chain_tree_translate(&summation->tree, keys, NULL);
}

/* Fills in `amounts`. Returns false, and drops the class, if its sums could not stand in for its samples: a report
 * treats negative values stack by stack, and a sum must fit in 63 bits. */
static bool sum_class(struct summation *summation, uint8_t number)
{
    const struct profile *profile = &summation->builder->profile;
    struct wide_amount total = {0};
    bool is_usable = true;

    memset(summation->amounts, 0, summation->tree.chains.count * sizeof *summation->amounts);
    for (size_t i = 0; i < profile->samples.count && is_usable; i++) {
        const struct sample *sample = &profile->samples.items[i];
        if (summation->classes.of_window[sample->window] != number)
            continue;
        struct wide_amount amount = sample_weighted(sample, summation->weights[sample->window]);
        wide_amount_add(&summation->amounts[chain_of_node(&summation->tree, sample->node)], amount);
        wide_amount_add(&total, amount);
        is_usable =
            (summation->builder->windows.items[sample->window].has_changes || (amount.value | amount.count) >= 0) &&
            MAX(total.value, total.count) <= INT64_MAX && MIN(total.value, total.count) >= INT64_MIN;
    }
    for (size_t chain = 0; chain < summation->tree.chains.count; chain++)
        is_usable &= (summation->amounts[chain].value | summation->amounts[chain].count) >= 0;
    if (!is_usable)
        drop_class(summation, number);
    return is_usable;
}

static struct classes choose_digest_classes(const struct profile *profile, struct arena *arena)
{
    struct classes few = classes_make(profile, false, arena), many = classes_make(profile, true, arena);
    size_t names = MIN(profile->tree.strings.strings.count, profile->tree.frames.count);
    size_t space = (profile->tree.nodes.count + profile->samples.count) / DIGEST_SPACE_PARTS;

    return many.count < MAX_CLASSES && (many.count - few.count) * names <= space ? many : few;
}

static void put_digest_class(struct summation *summation, struct function_counter *counter, uint8_t number,
                             struct function_sums *sums)
{
    struct wide_function_sums taken;

    if (!sum_class(summation, number))
        return;
    for (uint32_t chain = 1; chain < summation->tree.chains.count; chain++)
        if (summation->amounts[chain].value | summation->amounts[chain].count)
            function_counter_add(counter, chain, summation->amounts[chain]);
    for (uint32_t name; function_counter_take(counter, &name, &taken);)
        sums[name] = (struct function_sums){wide_amount_divide(taken.self, 1), wide_amount_divide(taken.cumulative, 1)};
}

void digest_encode(const struct block_builder *builder, const uint32_t *string_ids, struct arena *arena,
                   byte_array *column)
{
    const struct profile *profile = &builder->profile;
    size_t name_count = profile->tree.strings.strings.count;
    struct summation summation = {builder};
    struct function_counter counter;
    uint32_t *names = arena_array(&summation.arena, profile->tree.frames.count, sizeof *names);
    struct function_sums *sums = arena_array(&summation.arena, name_count, sizeof *sums);

    for (size_t frame = 0; names && frame < profile->tree.frames.count; frame++)
        names[frame] = profile->tree.frames.items[frame].name;
    summation.classes = choose_digest_classes(profile, &summation.arena);
    if (sums && summation_start(&summation, names) && function_counter_init(&counter, &summation.tree, name_count)) {
        byte_array_append(arena, column, summation.classes.of_window, profile->windows.count);
        for (size_t number = 1; number <= summation.classes.count; number++) {
            memset(sums, 0, name_count * sizeof *sums);
            put_digest_class(&summation, &counter, (uint8_t)number, sums);
            function_totals_put(sums, string_ids, name_count, arena, column);
        }
        if (column->count >= profile->windows.count && column->items) /* Some classes may have been dropped since. */
            memcpy(column->items, summation.classes.of_window, profile->windows.count);
    }
    if (summation.arena.failure)
        arena->failure = summation.arena.failure;
    arena_release(&summation.arena);
}

/* Appends the samples of the current class to the overview, as its window `window`. */
static void add_overview_class(struct summation *summation, double *weights, struct profile *overview, uint32_t window)
{
    struct graft graft = {&summation->tree, &overview->tree, weights,
                          .parts =
                              summation->builder->profile.tree.nodes.count > OVERVIEW_WHOLE_NODES ? PRUNING_PARTS : 0};
    size_t count = summation->tree.chains.count;

    for (size_t chain = 0; chain < count; chain++)
        weights[chain] = stack_weight(summation->amounts[chain].value, summation->amounts[chain].count);

    const uint32_t *nodes = graft_run(&graft);
    for (size_t chain = 1; nodes && chain < count; chain++) {
        struct amount amount = wide_amount_divide(summation->amounts[chain], 1);
        if (weights[chain] > 0)
            array_add(overview->arena, &overview->samples,
                      (struct sample){window, .node = nodes[chain], .count = amount.count, .value = amount.value});
    }
}

void overview_make(const struct block_builder *builder, struct block_builder *overview, struct arena *arena,
                   byte_array *column)
{
    const struct call_tree *tree = &builder->profile.tree;
    struct profile *result = &overview->profile;
    struct summation summation = {builder};
    struct error ignored; /* The sums are known to fit, so only memory can run out. */
    struct series series = profile_series(result, "", "", KIND_DELTA);
    uint32_t *frames = arena_array(&summation.arena, tree->frames.count, sizeof *frames);

    for (size_t frame = 1; frames && frame < tree->frames.count; frame++)
        frames[frame] = call_tree_named_frame(&result->tree, call_tree_frame_name(tree, frame));
    summation.classes = classes_make(&builder->profile, false, &summation.arena);
    if (summation_start(&summation, frames)) {
        double *weights = arena_array(&summation.arena, summation.tree.chains.count, sizeof *weights);
        for (size_t number = 1; weights && number <= summation.classes.count; number++) {
            uint32_t window = profile_add_window(result, &(struct window){profile_intern_series(result, &series)});
            array_add(&overview->arena, &overview->windows, (struct built_window){0});
            if (sum_class(&summation, (uint8_t)number))
                add_overview_class(&summation, weights, result, window);
        }
        byte_array_append(arena, column, summation.classes.of_window, builder->profile.windows.count);
    }
    if (summation.arena.failure || !profile_normalize(result, &ignored))
        arena->failure = ARENA_OUT_OF_MEMORY;
    arena_release(&summation.arena);
}

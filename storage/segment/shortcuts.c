/* storage/segment/shortcuts.c: sums up the samples of one class after another by stack, on a chain tree.
 *
 * Both shortcuts know functions only by name. An overview that kept lines apart would cut off a heavy function whose
 * weight is spread over many of them. */
#include "storage/segment/shortcuts.h"

#include "core/function_totals.h"
#include "core/graft.h"
#include "storage/segment/function_totals.h"

/* A digest keeps the series apart if that adds at most one entry for so many nodes and samples. */
#define DIGEST_SPACE_PARTS 8
/* The overview of a tree with no more nodes than this keeps all stacks whole. */
#define OVERVIEW_WHOLE_NODES 131072

/* The samples of a builder, on their way to becoming sums. All zeros but `builder` is a valid start. */
struct summer {
    const struct block_builder *builder;
    struct arena arena;
    struct classes classes;
    struct chain_tree tree;
    int64_t *weights;            /* A window's samples are multiplied by this. */
    struct wide_amount *amounts; /* This has the sum of the current class for each chain. */
};

/* Takes the class away from all the windows that have this one. */
static void drop_class(struct summer *summer, uint8_t number)
{
    for (size_t i = 0; number && i < summer->builder->profile.windows.count; i++)
        if (summer->classes.of_window[i] == number)
            summer->classes.of_window[i] = 0;
}

/* A gauge's samples last until the next window that is not stored as changes. */
static void weigh_windows(struct summer *summer)
{
    const struct profile *profile = &summer->builder->profile;
    uint8_t *classes = summer->classes.of_window;
    uint32_t *next_changes = arena_array(&summer->arena, profile->series.count, sizeof *next_changes);

    for (size_t i = profile->windows.count; next_changes && i-- > 0;) {
        const struct window *window = &profile->windows.items[i];
        uint32_t next = next_changes[window->series];
        bool is_gauge = profile_window_series(profile, i)->kind == KIND_GAUGE;
        summer->weights[i] = is_gauge ? time_range_length_ms(window_span(window)) : 1;
        if (next)
            summer->weights[i] = add_saturating(summer->weights[i], summer->weights[next]);
        if (next && classes[next] != classes[i]) {
            drop_class(summer, classes[next]);
            drop_class(summer, classes[i]);
        }
        next_changes[window->series] = summer->builder->windows.items[i].has_changes ? (uint32_t)i : 0;
    }
}

/* `keys` has a key for each frame. Returns false if the arena fails. */
static bool summer_start(struct summer *summer, const uint32_t *keys)
{
    const struct profile *profile = &summer->builder->profile;

    summer->weights = arena_array(&summer->arena, profile->windows.count, sizeof *summer->weights);
    if (!keys || !summer->classes.of_window || !summer->weights ||
        !chain_tree_of_profile(&summer->tree, profile, &summer->arena))
        return false;
    weigh_windows(summer);
    for (size_t frame = 1; frame < profile->tree.frames.count; frame++)
        if (!keys[frame]) /* A report treats a frame with no name as hidden, which no sum can stand for. */
            memset(summer->classes.of_window, 0, profile->windows.count);
    summer->amounts = arena_array(&summer->arena, summer->tree.chains.count, sizeof *summer->amounts);
    return summer->amounts && chain_tree_translate(&summer->tree, keys, NULL);
}

/* Fills in `amounts`. Returns false, and drops the class, if its sums could not stand in for its samples: a report
 * treats negative values stack by stack, and a sum must fit in 63 bits. */
static bool sum_class(struct summer *summer, uint8_t number)
{
    const struct profile *profile = &summer->builder->profile;
    struct wide_amount total = {0};
    bool is_usable = true;

    memset(summer->amounts, 0, summer->tree.chains.count * sizeof *summer->amounts);
    for (size_t i = 0; i < profile->samples.count && is_usable; i++) {
        const struct sample *sample = &profile->samples.items[i];
        if (summer->classes.of_window[sample->window] != number)
            continue;
        struct wide_amount amount = sample_weighted(sample, summer->weights[sample->window]);
        wide_amount_add(&summer->amounts[chain_of_node(&summer->tree, sample->node)], amount);
        wide_amount_add(&total, amount);
        is_usable =
            (summer->builder->windows.items[sample->window].has_changes || (amount.value | amount.count) >= 0) &&
            MAX(total.value, total.count) <= INT64_MAX && MIN(total.value, total.count) >= INT64_MIN;
    }
    for (size_t chain = 0; chain < summer->tree.chains.count; chain++)
        is_usable &= (summer->amounts[chain].value | summer->amounts[chain].count) >= 0;
    if (!is_usable)
        drop_class(summer, number);
    return is_usable;
}

static struct classes choose_digest_classes(const struct profile *profile, struct arena *arena)
{
    struct classes few = classes_make(profile, false, arena), many = classes_make(profile, true, arena);
    size_t names = MIN(profile->tree.strings.strings.count, profile->tree.frames.count);
    size_t space = (profile->tree.nodes.count + profile->samples.count) / DIGEST_SPACE_PARTS;

    return many.count < MAX_CLASSES && (many.count - few.count) * names <= space ? many : few;
}

static void put_digest_class(struct summer *summer, struct function_counter *counter, uint8_t number,
                             struct function_sums *sums)
{
    struct wide_function_sums taken;

    if (!sum_class(summer, number))
        return;
    for (uint32_t chain = 1; chain < summer->tree.chains.count; chain++)
        if (summer->amounts[chain].value | summer->amounts[chain].count)
            function_counter_add(counter, chain, summer->amounts[chain]);
    for (uint32_t name; function_counter_take(counter, &name, &taken);)
        sums[name] = (struct function_sums){wide_amount_divide(taken.self, 1), wide_amount_divide(taken.cumulative, 1)};
}

void digest_encode(const struct block_builder *builder, const uint32_t *string_ids, struct arena *arena,
                   byte_array *column)
{
    const struct profile *profile = &builder->profile;
    size_t name_count = profile->tree.strings.strings.count;
    struct summer summer = {builder};
    struct function_counter counter;
    uint32_t *names = arena_array(&summer.arena, profile->tree.frames.count, sizeof *names);
    struct function_sums *sums = arena_array(&summer.arena, name_count, sizeof *sums);

    for (size_t frame = 0; names && frame < profile->tree.frames.count; frame++)
        names[frame] = profile->tree.frames.items[frame].name;
    summer.classes = choose_digest_classes(profile, &summer.arena);
    if (sums && summer_start(&summer, names) && function_counter_init(&counter, &summer.tree, name_count)) {
        byte_array_append(arena, column, summer.classes.of_window, profile->windows.count);
        for (size_t number = 1; number <= summer.classes.count; number++) {
            memset(sums, 0, name_count * sizeof *sums);
            put_digest_class(&summer, &counter, (uint8_t)number, sums);
            function_totals_put(sums, string_ids, name_count, arena, column);
        }
        if (column->count >= profile->windows.count && column->items) /* Some classes may have been dropped since. */
            memcpy(column->items, summer.classes.of_window, profile->windows.count);
    }
    if (summer.arena.failure)
        arena->failure = summer.arena.failure;
    arena_release(&summer.arena);
}

/* Appends the samples of the current class to the overview, as its window `window`. */
static void add_overview_class(struct summer *summer, double *weights, struct profile *overview, uint32_t window)
{
    struct graft graft = {&summer->tree, &overview->tree, weights,
                          .parts =
                              summer->builder->profile.tree.nodes.count > OVERVIEW_WHOLE_NODES ? PRUNING_PARTS : 0};
    size_t count = summer->tree.chains.count;

    for (size_t chain = 0; chain < count; chain++)
        weights[chain] = stack_weight(summer->amounts[chain].value, summer->amounts[chain].count);

    const uint32_t *nodes = graft_run(&graft);
    for (size_t chain = 1; nodes && chain < count; chain++) {
        struct amount amount = wide_amount_divide(summer->amounts[chain], 1);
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
    struct summer summer = {builder};
    struct error ignored; /* The sums are known to fit, so only memory can run out. */
    struct series series = profile_series(result, "", "", KIND_DELTA);
    uint32_t *frames = arena_array(&summer.arena, tree->frames.count, sizeof *frames);

    for (size_t frame = 1; frames && frame < tree->frames.count; frame++)
        frames[frame] = call_tree_named_frame(&result->tree, call_tree_string(tree, tree->frames.items[frame].name));
    summer.classes = classes_make(&builder->profile, false, &summer.arena);
    if (summer_start(&summer, frames)) {
        double *weights = arena_array(&summer.arena, summer.tree.chains.count, sizeof *weights);
        for (size_t number = 1; weights && number <= summer.classes.count; number++) {
            uint32_t window = profile_add_window(result, &(struct window){profile_intern_series(result, &series)});
            array_add(&overview->arena, &overview->windows, (struct built_window){0});
            if (sum_class(&summer, (uint8_t)number))
                add_overview_class(&summer, weights, result, window);
        }
        byte_array_append(arena, column, summer.classes.of_window, builder->profile.windows.count);
    }
    if (summer.arena.failure || !profile_normalize(result, &ignored))
        arena->failure = ARENA_OUT_OF_MEMORY;
    arena_release(&summer.arena);
}

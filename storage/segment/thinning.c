/* storage/segment/thinning.c: reads each block three times, so that no more than a part of one is ever in memory.
 *
 * 1. The heads of all blocks decide the windows of the result (thinned_windows.c).
 * 2. A block's samples are added up by stack and by attributes. Those sums decide what becomes of each stack and each
 *    set of attributes, and tell what its functions lose where a stack is cut.
 * 3. The block's samples are read again, and are added to the result under their new stacks and attributes.
 *
 * What is rare is judged within a class: the windows of one event, kind and unit, whatever their instance. */
#include "storage/segment/thinning.h"

#include <math.h>
#include <stdlib.h>

#include "core/attributes.h"
#include "core/function_totals.h"
#include "storage/segment/thinned_windows.h"

/* An attribute's value is kept if it has at least its class's total divided by this. */
#define ATTRIBUTE_PARTS 256

struct window_class {
    struct class_key {
        uint32_t event, unit;
        int64_t scale_ns, kind;
    } key;
    uint32_t example; /* This is one of its windows in the result. */
    double weight;    /* This is the sum of the magnitudes of its values in the current block. */
};

/* A stack, or a set of attributes, of the current block. */
struct item {
    struct item_key {
        uint32_t class, id;
    } key;
    uint32_t new_id; /* This is the node or the set that it becomes in the result. */
    double weight;
    struct wide_amount amount;
};

typedef TABLE(struct item) item_table;

struct result_sum {
    struct result_key {
        uint32_t window, attributes;
        uint64_t node;
    } key;
    struct wide_amount amount;
};

struct thinner {
    struct thinning *thinning;
    struct arena arena;
    struct profile result;
    struct thinned_windows plan;
    TABLE(struct window_class) classes;
    uint32_t *class_of_window; /* This is indexed by the windows of the result. */
    TABLE(struct result_sum) sums;

    /* These are about the current block, and live in `scratch`. */
    struct arena scratch;
    const struct source_window *sources;
    item_table stacks, sets;
};

/* Step 1 */

static bool plan_windows(struct thinner *thinner, size_t *first_sources, struct error *err)
{
    struct thinning *thinning = thinner->thinning;
    struct profile *result = &thinner->result, head;

    for (size_t i = 0; i < thinning->block_count; i++) {
        thinning->failed_block = i;
        first_sources[i] = thinner->plan.sources.count;
        if (!block_decode(&thinning->blocks[i], &(struct segment_request){READ_TOTALS, TIME_RANGE_ALL},
                          &thinner->scratch, &head, err))
            return false;
        thinned_windows_add(&thinner->plan, &head);
        arena_release(&thinner->scratch);
    }
    thinned_windows_plan(&thinner->plan, thinning->earlier);
    thinner->class_of_window = arena_array(&thinner->arena, result->windows.count, sizeof *thinner->class_of_window);
    for (uint32_t i = 0; i < result->windows.count && !thinner->arena.failure; i++) {
        const struct series *series = profile_window_series(result, i);
        struct class_key key = {series->event, series->unit, profile_window_scale_ns(result, i), series->kind};
        uint32_t class = thinner->class_of_window[i] = table_intern(&thinner->arena, &thinner->classes, &key);
        if (class != NO_ID && !result->windows.items[i].idle)
            thinner->classes.items[class].example = i;
    }
    return arena_check(&thinner->arena, err);
}

/* Step 2 */

static void weigh_sample(struct thinner *thinner, const struct sample *sample, const struct source_window *source)
{
    uint32_t class = thinner->class_of_window[source->target];
    struct item_key stack_key = {class, sample->node}, set_key = {class, sample->attributes};
    uint32_t stack = table_intern(&thinner->scratch, &thinner->stacks, &stack_key);
    uint32_t set = table_intern(&thinner->scratch, &thinner->sets, &set_key);
    double weight = fabs((double)sample->value) * (double)source->weight;

    if (stack == NO_ID || set == NO_ID)
        return;
    thinner->classes.items[class].weight += weight;
    thinner->sets.items[set].weight += weight;
    thinner->stacks.items[stack].weight += weight;
    wide_amount_add(&thinner->stacks.items[stack].amount, sample_weighted(sample, source->weight));
}

/* The state of cutting the stacks of one block. */
struct cutter {
    struct thinner *thinner;
    struct tree_copy copy; /* It translates the block's tree into the result's. */
    double *weights;       /* This has the weight of each node's subtree in the current class. */
};

static void add_function_total(struct thinner *thinner, const struct window_class *class, uint32_t name,
                               struct function_sums sums)
{
    if (!amount_is_zero(sums.self) || !amount_is_zero(sums.cumulative))
        array_add(&thinner->arena, &thinner->result.function_totals,
                  (struct function_total){class->example, name, sums});
}

/* Decides the new nodes of `count` stacks, which are all those of one class. */
static void cut_stacks(struct cutter *cutter, struct item *const *stacks, size_t count)
{
    struct thinner *thinner = cutter->thinner;
    const struct window_class *class = &thinner->classes.items[stacks[0]->key.class];
    const struct call_tree *tree = cutter->copy.from;
    struct call_tree *new_tree = cutter->copy.to;
    const struct node *nodes = tree->nodes.items;
    double least_weight = class->weight / (double)thinner->thinning->parts;
    uint32_t other = call_tree_named_frame(new_tree, FRAME_OTHER);
    struct arena arena = {0};
    struct name_totals lost;
    struct amount taken = {0}; /* This cancels what the cut stacks add to FRAME_OTHER, so it is negative. */
    bool has_totals = name_totals_init(&lost, tree, &arena);

    for (size_t i = 0; i < count; i++)
        for (uint32_t node = stacks[i]->key.id; node; node = nodes[node].parent)
            cutter->weights[node] += stacks[i]->weight;
    for (size_t i = 0; i < count; i++) {
        uint32_t node = stacks[i]->key.id, kept = node;
        while (kept && cutter->weights[kept] < least_weight)
            kept = nodes[kept].parent;
        stacks[i]->new_id = tree_copy_node(&cutter->copy, kept);
        if (kept == node)
            continue;
        stacks[i]->new_id = call_tree_child(new_tree, stacks[i]->new_id, other);
        struct amount amount = wide_amount_divide(stacks[i]->amount, class->key.kind == KIND_GAUGE ? SECOND_MS : 1);
        amount_subtract(&taken, amount);
        if (has_totals)
            name_totals_add(&lost, node, kept, amount);
    }
    for (size_t i = 0; i < count; i++)
        for (uint32_t node = stacks[i]->key.id; cutter->weights[node] > 0; node = nodes[node].parent)
            cutter->weights[node] = 0;
    for (uint32_t name = 0; has_totals && name < tree->strings.strings.count; name++)
        if (lost.last_stack[name])
            add_function_total(thinner, class, tree_copy_string(&cutter->copy, name), lost.sums[name]);
    if (has_totals)
        add_function_total(thinner, class, new_tree->frames.items[other].name, (struct function_sums){taken, taken});
    if (arena.failure)
        thinner->scratch.failure = arena.failure;
    arena_release(&arena);
}

static int compare_classes(const void *left, const void *right)
{
    const struct item *a = *(struct item *const *)left, *b = *(struct item *const *)right;

    return a->key.class != b->key.class ? COMPARE(a->key.class, b->key.class) : COMPARE(a, b);
}

static void decide_stacks(struct thinner *thinner, const struct call_tree *tree)
{
    size_t count = thinner->stacks.count;
    struct arena arena = {0};
    struct item **order = arena_array(&arena, count, sizeof(struct item *));
    struct cutter cutter = {thinner, .weights = arena_array(&arena, tree->nodes.count, sizeof(double))};

    if (order && cutter.weights && tree_copy_init(&cutter.copy, tree, &thinner->result.tree, &arena)) {
        for (size_t i = 0; i < count; i++)
            order[i] = &thinner->stacks.items[i];
        qsort(order, count, sizeof(struct item *), compare_classes);
        for (size_t first = 0, end = 0; first < count; first = end) {
            while (end < count && order[end]->key.class == order[first]->key.class)
                end++;
            cut_stacks(&cutter, order + first, end - first);
        }
    }
    if (arena.failure)
        thinner->scratch.failure = arena.failure;
    arena_release(&arena);
}

struct value_weight {
    struct value_key {
        uint32_t key, value; /* These are ids in the filter's `texts`. */
        uint64_t class;
    } key;
    double weight;
};

/* Finds the rare values of attributes. A value's weight is that of all the sets that have it. */
struct value_filter {
    struct thinner *thinner;
    struct string_table texts;
    TABLE(struct value_weight) values;
    const struct item *set; /* This is the set that is being looked at. */
};

/* Returns NULL for a request's id, and if the arena fails. */
static struct value_weight *find_value(struct value_filter *filter, const char *key, const char *value)
{
    if (attribute_is_id(key))
        return NULL;

    struct value_key wanted = {string_table_add(&filter->texts, key), string_table_add(&filter->texts, value),
                               filter->set->key.class};
    uint32_t id = table_intern(filter->texts.arena, &filter->values, &wanted);
    return id == NO_ID ? NULL : &filter->values.items[id];
}

static const char *weigh_value(void *context, const char *key, const char *value)
{
    struct value_filter *filter = context;
    struct value_weight *found = find_value(filter, key, value);

    if (found)
        found->weight += filter->set->weight;
    return NULL;
}

static const char *keep_if_common(void *context, const char *key, const char *value)
{
    struct value_filter *filter = context;
    const struct value_weight *found = find_value(filter, key, value);

    if (!found)
        return NULL;
    return found->weight * ATTRIBUTE_PARTS < filter->thinner->classes.items[found->key.class].weight ? LABEL_OTHER
                                                                                                     : value;
}

static void decide_sets(struct thinner *thinner, const struct call_tree *tree)
{
    attribute_map *const rounds[] = {weigh_value, keep_if_common};
    struct value_filter filter = {thinner};

    if (!string_table_init(&filter.texts, &thinner->scratch))
        return;
    for (size_t round = 0; round < COUNT_OF(rounds); round++) {
        for (size_t i = 0; i < thinner->sets.count; i++) {
            struct item *set = &thinner->sets.items[i];
            filter.set = set;
            set->new_id = attributes_rewrite(&thinner->result.tree.strings, call_tree_string(tree, set->key.id),
                                             rounds[round], &filter);
        }
    }
}

/* Step 3 */

static void move_sample(struct thinner *thinner, const struct sample *sample, const struct source_window *source)
{
    uint32_t class = thinner->class_of_window[source->target];
    struct item_key stack_key = {class, sample->node}, set_key = {class, sample->attributes};
    struct result_key key = {source->target, thinner->sets.items[table_find(&thinner->sets, &set_key)].new_id,
                             thinner->stacks.items[table_find(&thinner->stacks, &stack_key)].new_id};
    uint32_t id = table_intern(&thinner->arena, &thinner->sums, &key);

    if (id != NO_ID)
        wide_amount_add(&thinner->sums.items[id].amount, sample_weighted(sample, source->weight));
}

/* Each share is the growth of a rounded running sum, so a gauge's samples add up to its rounded mean. */
static void make_samples(struct thinner *thinner)
{
    struct profile *result = &thinner->result;
    struct wide_amount *running = arena_array(&thinner->arena, result->windows.count, sizeof *running);

    for (size_t i = 0; running && i < thinner->sums.count; i++) {
        const struct result_sum *sum = &thinner->sums.items[i];
        struct amount share = wide_amount_take_share(&running[sum->key.window], sum->amount,
                                                     thinner->plan.divisors.items[sum->key.window]);
        if (!amount_is_zero(share))
            array_add(&thinner->arena, &result->samples,
                      (struct sample){sum->key.window, 0, sum->key.attributes, (uint32_t)sum->key.node, share.count,
                                      share.value});
    }
    samples_sort(result->samples.items, result->samples.count);
}

/* The steps together */

/* Gives `visit` each sample of a block that counts. `part` keeps the block's tree, in `arena`. Reading a block always
 * gives the same ids. */
static bool visit_samples(struct thinner *thinner, const struct block *block,
                          void (*visit)(struct thinner *, const struct sample *, const struct source_window *),
                          struct arena *arena, struct profile *part, struct error *err)
{
    const struct source_window *sources = thinner->sources;
    struct block_reader reader = {0};
    bool ok = profile_init(part, arena, NULL, err) &&
              block_read(&reader, (struct block_source){*block}, SEGMENT_IN_PARTS, part, err);

    while (ok) {
        for (const struct sample *sample = part->samples.items;
             sample && sample < part->samples.items + part->samples.count; sample++)
            if (sources[sample->window].target != NO_ID)
                visit(thinner, sample, &sources[sample->window]);
        sources += part->windows.count;
        if (!reader.decoder)
            break;
        ok = block_read_more(&reader, err);
    }
    return ok && arena_check(&thinner->scratch, err);
}

static bool thin_block(struct thinner *thinner, const struct block *block, struct error *err)
{
    struct arena arena = {0};
    struct profile part;

    for (size_t i = 0; i < thinner->classes.count; i++)
        thinner->classes.items[i].weight = 0;
    thinner->stacks = thinner->sets = (item_table){0};
    bool ok = visit_samples(thinner, block, weigh_sample, &arena, &part, err);
    if (ok) {
        decide_stacks(thinner, &part.tree);
        decide_sets(thinner, &part.tree);
    }
    arena_release(&arena);
    ok = ok && arena_check(&thinner->scratch, err) && visit_samples(thinner, block, move_sample, &arena, &part, err);
    arena_release(&arena);
    arena_release(&thinner->scratch);
    return ok;
}

bool thinning_run(struct thinning *thinning, struct block_builder *builder, struct error *err)
{
    struct thinner thinner = {thinning, .plan.result = &thinner.result};
    size_t *first_sources = arena_array(&thinner.arena, thinning->block_count, sizeof *first_sources);
    bool ok = (first_sources || arena_error(&thinner.arena, err)) &&
              profile_init(&thinner.result, &thinner.arena, NULL, err) && plan_windows(&thinner, first_sources, err);

    for (size_t i = 0; ok && thinner.plan.sources.items && i < thinning->block_count; i++) {
        thinning->failed_block = i;
        thinner.sources = thinner.plan.sources.items + first_sources[i];
        ok = thin_block(&thinner, &thinning->blocks[i], err);
    }
    if (ok)
        make_samples(&thinner);
    ok = ok && arena_check(&thinner.arena, err) && block_builder_add(builder, &thinner.result, err);
    arena_release(&thinner.scratch);
    arena_release(&thinner.arena);
    return ok;
}

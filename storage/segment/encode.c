/* storage/segment/encode.c: turns what a builder has collected into the columns of a block.
 *
 * Everything is renumbered so that the numbers are small and repeat: strings in order of first use, frames in order of
 * name, and stacks in preorder. What no sample uses is left out. The tree is most of the data, so a node stores neither
 * its parent nor its frame, but only its shape and which of its caller's known callees it is. */
#include <stdlib.h>

#include "storage/segment/function_totals.h"
#include "storage/segment/shortcuts.h"

/* A block gets an overview only if it weighs this much, and at least OVERVIEW_LEAST_GAIN times as much as the overview
 * would. */
#define OVERVIEW_FROM_WEIGHT ((int64_t)(2 * MIB))
#define OVERVIEW_LEAST_GAIN 3

/* A pair of frames of which the first calls the second. */
struct numbered_call {
    struct frame_pair {
        uint32_t caller, callee;
    } key;
    uint64_t number; /* This numbers the calls of one caller from 1, in order of first use. */
};

/* A stack together with one set of attributes. Both are numbers of the block. */
struct variant {
    uint32_t stack, attributes;
};

struct encoder {
    const struct block_builder *builder;
    const struct profile *profile;
    const struct call_tree *tree;
    struct arena *arena;
    byte_array head[HEAD_COLUMN_COUNT], body[BODY_COLUMN_COUNT];
    /* These map the profile's ids to the block's. 0 means that an item is unused, or has no number yet. */
    uint32_t *strings, *mappings, *frames, *stacks;
    uint32_t string_count, mapping_count;
    TABLE(struct numbered_call) calls;
    ARRAY(struct variant) variants; /* They are sorted. There are none if no sample has attributes. */
    uint32_t *call_counts;          /* For each frame, this counts the callees that it has had so far. */
};

static void put(struct encoder *encoder, enum body_column column, uint64_t number)
{
    column_put(encoder->arena, &encoder->body[column], number);
}

static void put_signed(struct encoder *encoder, enum body_column column, uint64_t difference)
{
    column_put_signed(encoder->arena, &encoder->body[column], difference);
}

/* Returns the block's id for a string. On its first use, this appends the string and its NUL to `column`. */
static uint32_t use_string(struct encoder *encoder, byte_array *column, uint32_t id)
{
    struct bytes text = encoder->tree->strings.strings.items[id];

    if (id && !encoder->strings[id]) {
        encoder->strings[id] = ++encoder->string_count;
        byte_array_append(encoder->arena, column, text.data, text.size + 1);
    }
    return encoder->strings[id];
}

static void encode_head(struct encoder *encoder)
{
    const struct profile *profile = encoder->profile;
    struct arena *arena = encoder->arena;
    byte_array *head = encoder->head;
    int64_t end_ms = 0;

    for (size_t id = 0; id < profile->series.count; id++) {
        const struct series *series = &profile->series.items[id];
        const uint32_t texts[] = {series->service, series->instance, series->labels, series->event, series->unit};
        for (size_t i = 0; i < COUNT_OF(texts); i++)
            column_put(arena, &head[HEAD_SERIES], use_string(encoder, &head[HEAD_STRINGS], texts[i]));
        column_put(arena, &head[HEAD_SERIES], 2U * series->kind + series->has_counts);
    }
    for (size_t i = 0; i < profile->windows.count; i++) {
        const struct window *window = &profile->windows.items[i];
        const int64_t numbers[] = {window->end_ms - end_ms, window->end_ms - window->start_ms,
                                   window->observed_start_ms - window->start_ms,
                                   window->observed_end_ms - window->end_ms, window->period_ns};
        struct amount total = encoder->builder->windows.items[i].total;
        column_put(arena, &head[HEAD_WINDOWS], 2 * (uint64_t)window->series + window->idle);
        for (size_t j = 0; j < COUNT_OF(numbers); j++)
            column_put_signed(arena, &head[HEAD_WINDOWS], (uint64_t)numbers[j]);
        end_ms = window->end_ms;
        column_put_signed(arena, &head[HEAD_TOTALS], (uint64_t)total.count);
        column_put_signed(arena, &head[HEAD_TOTALS], (uint64_t)total.value);
        if (window->is_thinned)
            column_put(arena, &head[HEAD_PAUSES], window->paused_ms);
    }
    /* The body numbers its strings afresh, so that it can be read without the head. */
    memset(encoder->strings, 0, encoder->tree->strings.strings.count * sizeof *encoder->strings);
    encoder->string_count = 0;
}

/* Returns the block's id for a mapping, and writes the mapping on its first use. */
static uint32_t use_mapping(struct encoder *encoder, uint32_t id)
{
    const struct mapping *mapping = &encoder->tree->mappings.items[id];

    if (id && !encoder->mappings[id]) {
        const uint64_t numbers[] = {mapping->start, mapping->limit - mapping->start, mapping->file_offset,
                                    mapping->process};
        encoder->mappings[id] = ++encoder->mapping_count;
        for (size_t i = 0; i < COUNT_OF(numbers); i++)
            put(encoder, BODY_MAPPINGS, numbers[i]);
        put(encoder, BODY_MAPPINGS, use_string(encoder, &encoder->body[BODY_STRINGS], mapping->file));
        put(encoder, BODY_MAPPINGS, use_string(encoder, &encoder->body[BODY_STRINGS], mapping->build_id));
    }
    return encoder->mappings[id];
}

/* Neighbours in this order share most of their name, file, line and address. */
static int compare_frames(const void *left, const void *right, void *context)
{
    const struct call_tree *tree = context;
    const struct frame *a = &tree->frames.items[*(const uint32_t *)left],
                       *b = &tree->frames.items[*(const uint32_t *)right];

    if (a->name != b->name)
        return strcmp(call_tree_string(tree, a->name), call_tree_string(tree, b->name));
    if (a->address != b->address)
        return COMPARE(a->address, b->address);
    return a->line != b->line ? COMPARE(a->line, b->line) : COMPARE(a, b);
}

/* On entry, `encoder->frames` is nonzero for the frames in use. On return it has their ids in the block. */
static void encode_frames(struct encoder *encoder)
{
    id_array order = {0};
    struct frame last = {0};

    for (uint32_t id = 1; id < encoder->tree->frames.count; id++)
        if (encoder->frames[id])
            array_add(encoder->arena, &order, id);
    if (order.count)
        qsort_r(order.items, order.count, sizeof *order.items, compare_frames, (void *)encoder->tree);
    for (uint32_t i = 0; i < order.count; i++) {
        struct frame frame = encoder->tree->frames.items[order.items[i]];
        encoder->frames[order.items[i]] = i + 1;
        frame.name = use_string(encoder, &encoder->body[BODY_STRINGS], frame.name);
        frame.file = use_string(encoder, &encoder->body[BODY_STRINGS], frame.file);
        put_signed(encoder, BODY_FRAME_TEXTS, (uint64_t)frame.name - last.name);
        put_signed(encoder, BODY_FRAME_TEXTS, (uint64_t)frame.file - last.file);
        put(encoder, BODY_FRAME_TEXTS, use_mapping(encoder, frame.mapping));
        put(encoder, BODY_FRAME_TEXTS, frame.flags);
        put_signed(encoder, BODY_FRAME_ADDRESSES, frame.address - last.address);
        put_signed(encoder, BODY_FRAME_LINES, (uint64_t)((int64_t)frame.start_line - last.start_line));
        put_signed(encoder, BODY_FRAME_LINES, (uint64_t)((int64_t)frame.line - last.line));
        last = frame;
    }
}

/* A frame calls few others, so a node is identified by its number among its caller's callees. For a call that is new,
 * this returns 0 and writes the callee to BODY_NEW_CALLS. */
static uint64_t number_call(struct encoder *encoder, uint32_t caller, uint32_t callee)
{
    struct frame_pair key = {caller, callee};
    uint32_t id = table_intern(encoder->arena, &encoder->calls, &key);
    uint64_t number = id == NO_ID ? 0 : encoder->calls.items[id].number;

    if (id != NO_ID && !number) {
        encoder->calls.items[id].number = ++encoder->call_counts[caller];
        put(encoder, BODY_NEW_CALLS, encoder->frames[callee]);
    }
    return number;
}

/* Writes the nodes in preorder. On entry, `encoder->stacks` is nonzero for the nodes that have samples. On return it
 * has their numbers as stacks. */
static void encode_nodes(struct encoder *encoder, const uint32_t *first_child, const uint32_t *next_sibling)
{
    const struct node *nodes = encoder->tree->nodes.items;
    uint32_t stack_count = 0, id = 0;

    do {
        uint64_t child_count = 0;
        for (uint32_t child = first_child[id]; child; child = next_sibling[child])
            child_count++;
        bool has_samples = encoder->stacks[id];
        enum node_shape shape = SHAPE_FORK;
        if (child_count + has_samples == 1)
            shape = has_samples ? SHAPE_LEAF : SHAPE_LINK;
        uint64_t call = id ? number_call(encoder, nodes[nodes[id].parent].frame, nodes[id].frame) : 0;
        put(encoder, BODY_NODES, call * SHAPE_COUNT + shape);
        if (shape == SHAPE_FORK)
            put(encoder, BODY_FORKS, 2 * child_count + has_samples);
        if (has_samples)
            encoder->stacks[id] = ++stack_count;

        /* Go down if possible, and otherwise to the next sibling of this node or of its nearest ancestor with one. */
        if (first_child[id]) {
            id = first_child[id];
            continue;
        }
        while (id && !next_sibling[id])
            id = nodes[id].parent;
        id = next_sibling[id];
    } while (id);
}

static void encode_tree(struct encoder *encoder)
{
    const struct call_tree *tree = encoder->tree;
    uint32_t *links = arena_resize(encoder->arena, NULL, 2 * tree->nodes.count * sizeof *links);
    uint32_t *first_child = links, *next_sibling = links ? links + tree->nodes.count : NULL;

    if (!links)
        return;
    memset(links, 0, 2 * tree->nodes.count * sizeof *links);
    for (size_t i = 0; i < encoder->profile->samples.count; i++)
        encoder->stacks[encoder->profile->samples.items[i].node] = true;
    /* Link each node that leads to a sample to its parent. Children have higher ids, so they are visited first. */
    for (uint32_t id = (uint32_t)tree->nodes.count - 1; id > 0; id--) {
        struct node node = tree->nodes.items[id];
        if (!encoder->stacks[id] && !first_child[id])
            continue;
        next_sibling[id] = first_child[node.parent];
        first_child[node.parent] = id;
        encoder->frames[node.frame] = true;
    }
    encode_frames(encoder);
    encode_nodes(encoder, first_child, next_sibling);
    arena_free(encoder->arena, links);
}

static int compare_variants(const void *left, const void *right)
{
    const struct variant *a = left, *b = right;

    return a->stack != b->stack ? COMPARE(a->stack, b->stack) : COMPARE(a->attributes, b->attributes);
}

static struct variant variant_of(struct encoder *encoder, const struct sample *sample)
{
    return (struct variant){encoder->stacks[sample->node],
                            use_string(encoder, &encoder->body[BODY_STRINGS], sample->attributes)};
}

/* A stack nearly always comes with the same attributes, so the pairs that occur are listed once. A sample then refers
 * to a pair in place of its stack, and its attributes cost nothing more. */
static void encode_variants(struct encoder *encoder)
{
    const sample_array *samples = &encoder->profile->samples;
    TABLE(struct variant) found = {0};
    size_t first = 0;

    while (first < samples->count && !samples->items[first].attributes)
        first++;
    if (first == samples->count)
        return;
    for (size_t i = 0; i < samples->count; i++) {
        struct variant variant = variant_of(encoder, &samples->items[i]);
        if (table_intern(encoder->arena, &found, &variant) == NO_ID)
            return;
    }
    arena_free(encoder->arena, found.index.slots);
    encoder->variants.items = found.items;
    encoder->variants.count = found.count;
    qsort(found.items, found.count, sizeof *found.items, compare_variants);
    for (size_t i = 0; i < found.count; i++) {
        put(encoder, BODY_ATTRIBUTES, found.items[i].stack - (i ? found.items[i - 1].stack : 0));
        put(encoder, BODY_ATTRIBUTES, found.items[i].attributes);
    }
}

/* Returns a sample with the block's number for its thread, and with that of its stack and attributes as its node. */
static struct sample renumber(struct encoder *encoder, struct sample sample)
{
    struct variant wanted = variant_of(encoder, &sample);
    const struct variant *variants = encoder->variants.items;
    const struct variant *found =
        variants ? bsearch(&wanted, variants, encoder->variants.count, sizeof wanted, compare_variants) : NULL;

    sample.thread = use_string(encoder, &encoder->body[BODY_STRINGS], sample.thread);
    sample.attributes = 0;
    sample.node = found ? (uint32_t)(found - variants) + 1 : wanted.stack;
    return sample;
}

/* Writes a group, which is the samples of one window and thread, sorted by stack. If every value is its count times one
 * factor, as with a timer's samples, the values are left out. Changes can be negative, and compress better apart from
 * other samples, so they have columns of their own. */
static void encode_group(struct encoder *encoder, const struct sample *samples, size_t count, bool are_changes)
{
    int64_t factor = samples_common_factor(samples, count);
    void (*put_amount)(struct encoder *, enum body_column, uint64_t) = are_changes ? put_signed : put;

    put(encoder, BODY_GROUPS, count);
    put(encoder, BODY_GROUPS, samples->thread);
    put(encoder, BODY_GROUPS, (uint64_t)factor);
    for (size_t i = 0; i < count; i++) {
        put(encoder, are_changes ? BODY_CHANGED_STACKS : BODY_STACKS, samples[i].node - (i ? samples[i - 1].node : 0));
        put_amount(encoder, are_changes ? BODY_CHANGED_COUNTS : BODY_COUNTS, (uint64_t)samples[i].count);
        if (!factor)
            put_amount(encoder, are_changes ? BODY_CHANGED_VALUES : BODY_VALUES, (uint64_t)samples[i].value);
    }
}

static void encode_samples(struct encoder *encoder)
{
    const struct profile *profile = encoder->profile;
    sample_array samples = {0};

    for (size_t window = 0, next = 0; window < profile->windows.count; window++) {
        bool has_changes = encoder->builder->windows.items[window].has_changes;
        samples.count = 0;
        for (size_t end = profile_window_end(profile, window, next); next < end; next++)
            array_add(encoder->arena, &samples, renumber(encoder, profile->samples.items[next]));
        samples_sort(samples.items, samples.count);
        for (size_t first = 0, end = 0; first < samples.count; first = end) {
            while (end < samples.count && samples.items[end].thread == samples.items[first].thread)
                end++;
            encode_group(encoder, samples.items + first, end - first, has_changes);
        }
        put(encoder, BODY_GROUPS, 0); /* An empty group ends the window. */
        put(encoder, BODY_CHANGED_WINDOWS, has_changes);
    }
}

/* The functions that thinning has cut off are on no stack, so their names have no numbers yet. */
static void encode_function_totals(struct encoder *encoder)
{
    const struct profile *profile = encoder->profile;

    for (size_t i = 0; i < profile->function_totals.count; i++)
        use_string(encoder, &encoder->body[BODY_STRINGS], profile->function_totals.items[i].name);
    if (profile_is_thinned(profile))
        cut_totals_encode(profile, encoder->strings, encoder->arena, &encoder->body[BODY_CUT_TOTALS]);
    else
        digest_encode(encoder->builder, encoder->strings, encoder->arena, &encoder->body[BODY_DIGEST]);
}

/* Returns false if `scratch` fails. */
static bool encoder_init(struct encoder *encoder, const struct block_builder *builder, struct arena *scratch)
{
    const struct call_tree *tree = &builder->profile.tree;

    *encoder = (struct encoder){
        .builder = builder,
        .profile = &builder->profile,
        .tree = tree,
        .arena = scratch,
        .strings = arena_array(scratch, tree->strings.strings.count, sizeof(uint32_t)),
        .mappings = arena_array(scratch, tree->mappings.count, sizeof(uint32_t)),
        .frames = arena_array(scratch, tree->frames.count, sizeof(uint32_t)),
        .stacks = arena_resize(scratch, NULL, tree->nodes.count * sizeof(uint32_t)),
        .call_counts = arena_array(scratch, tree->frames.count, sizeof(uint32_t)),
    };
    if (encoder->stacks)
        memset(encoder->stacks, 0, tree->nodes.count * sizeof(uint32_t));
    return encoder->strings && encoder->mappings && encoder->frames && encoder->stacks && encoder->call_counts;
}

static void encode_stacks(struct encoder *encoder)
{
    encode_tree(encoder);
    encode_variants(encoder);
    encode_samples(encoder);
    arena_free(encoder->arena, encoder->stacks);
}

/* Gives the strings of an overview the ids that they have in its block, which gets FRAME_OTHER if it lacks that. */
static void share_strings(struct encoder *block, struct encoder *overview)
{
    const struct string_table *own = &overview->tree->strings;

    for (uint32_t id = 1; id < own->strings.count; id++) {
        struct bytes text = own->strings.items[id];
        overview->strings[id] = block->strings[string_table_find(&block->tree->strings, text)];
        if (overview->strings[id] || !bytes_equal(text, bytes_of(FRAME_OTHER)))
            continue;
        overview->strings[id] = ++block->string_count;
        byte_array_append(block->arena, &block->body[BODY_STRINGS], text.data, text.size + 1);
    }
}

/* The overview is a packed body of its own, with no strings. It is left out unless it is worth its space. */
static void encode_overview(struct encoder *block)
{
    const struct profile *profile = block->profile;
    /* This is the weight of the block with its gauges in full. */
    int64_t weight = segment_weight(tree_size_of(block->tree), block->builder->added_samples, profile->windows.count);
    struct block_builder overview;
    struct encoder encoder;
    struct bytes packed = {0}, none = {0};
    struct error ignored; /* Only memory can run out. */

    if (weight < OVERVIEW_FROM_WEIGHT || profile_is_thinned(profile) || block->arena->failure)
        return;

    bool ok = block_builder_init(&overview, &ignored);
    if (ok)
        overview_make(block->builder, &overview, block->arena, &block->body[BODY_OVERVIEW_CLASSES]);
    if (ok && !block->arena->failure && block_builder_weight(&overview) <= weight / OVERVIEW_LEAST_GAIN &&
        encoder_init(&encoder, &overview, &overview.arena)) {
        share_strings(block, &encoder);
        encode_stacks(&encoder);
        ok = columns_pack(encoder.body, BODY_COLUMN_COUNT, none, &overview.arena, &packed, &ignored);
        byte_array_append(block->arena, &block->body[BODY_OVERVIEW], packed.data, packed.size);
    }
    if (!packed.size)
        block->body[BODY_OVERVIEW_CLASSES].count = 0;
    if (!ok || overview.arena.failure)
        block->arena->failure = ARENA_OUT_OF_MEMORY;
    block_builder_release(&overview);
}

bool block_encode(const struct block_builder *builder, struct arena *arena, struct block *block, struct error *err)
{
    const struct bytes none = {0};
    struct arena scratch = {0};
    struct encoder encoder;

    if (encoder_init(&encoder, builder, &scratch)) {
        encode_head(&encoder);
        encode_stacks(&encoder);
        encode_function_totals(&encoder);
        encode_overview(&encoder);
    }
    bool ok = arena_check(&scratch, err) &&
              columns_pack(encoder.head, HEAD_COLUMN_COUNT, none, arena, &block->head, err) &&
              columns_pack(encoder.body, BODY_COLUMN_COUNT, block->head, arena, &block->body, err);
    arena_release(&scratch);
    return ok;
}

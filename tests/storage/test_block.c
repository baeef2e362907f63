/* tests/storage/test_block.c: tests the codec of sealed segments with random profiles, and with damaged blocks. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "storage/segment/builder.h"
#include "storage/segment/columns.h"
#include "tests/support/support.h"

#define SEEDS 60

static int64_t any_number(uint64_t *random)
{
    uint64_t bits = test_random(random);

    return (int64_t)bits >> (12 + bits % 52);
}

static uint32_t any_frame(struct profile *profile, uint64_t *random)
{
    uint64_t own = (test_random(random) % 40 + 1) * 0x9e3779b97f4a7c15U; /* Each of 40 frames is always the same. */
    struct string_table *strings = &profile->tree.strings;
    struct mapping mapping = {test_random(&own), test_random(&own), test_random(&own), own % 2};

    mapping.build_id = string_table_add(strings, "abcd");
    struct frame frame = {.address = test_random(&own), .line = (int32_t)own, .start_line = -(int32_t)(own >> 40)};
    frame.name = string_table_add(strings, arena_printf(profile->arena, "f;%" PRIu64, own % 25));
    frame.file = own % 3 ? string_table_add(strings, "api") : 0;
    frame.mapping = own % 5 ? call_tree_mapping(&profile->tree, &mapping) : 0;
    frame.flags = own % 16;
    return call_tree_frame(&profile->tree, &frame);
}

static void fill(struct profile *profile, struct arena *arena, uint64_t seed)
{
    uint64_t random = seed * 0x9e3779b97f4a7c15U;
    struct error err;

    assert_true(profile_init(profile, arena, &(struct origin){"api", "a", "{}"}, &err));
    for (uint64_t i = 0; i < seed % 20; i++) {
        struct series series = profile_series(profile, i % 2 ? "cpu" : "heap", "ns", (enum kind)(i % KIND_COUNT));
        series.has_counts = i % 5 != 0;
        uint32_t window = profile_add_window(
            profile, &(struct window){profile_intern_series(profile, &series), i % 7 == 0, any_number(&random),
                                      any_number(&random), any_number(&random), any_number(&random), (int64_t)i});
        for (uint64_t left = test_random(&random) % 50; left > 0; left--) {
            uint32_t frames[12], thread = left % 3 ? string_table_add(&profile->tree.strings, left % 2 ? "a" : "t") : 0;
            for (size_t j = 0; j < COUNT_OF(frames); j++)
                frames[j] = any_frame(profile, &random);
            struct sample sample = {window, thread,
                                    left % 5 < seed % 3 ? string_table_add(&profile->tree.strings,
                                                                           left % 2 ? "{\"k\":\"a\"}" : "{\"k\":\"b\"}")
                                                        : 0,
                                    call_tree_stack(&profile->tree, frames + left % 12, 12 - left % 12, 0, false)};
            sample.count = i % 2 ? (int64_t)left : any_number(&random);
            sample.value = i % 2 ? sample.count * 1000 : any_number(&random);
            array_add(arena, &profile->samples, sample);
        }
    }
    assert_true(profile_normalize(profile, &err));
}

/* Copies `profile` into the tree of `shared`, where equal content has equal ids, so that two copies can be compared. */
static struct profile canonical(const struct profile *profile, struct profile *shared)
{
    struct error err;

    memset(&shared->windows, 0, sizeof shared->windows);
    memset(&shared->samples, 0, sizeof shared->samples);
    assert_true(profile_merge(shared, profile, &err) && profile_normalize(shared, &err));
    return *shared;
}

static bool encode(const struct profile *profile, struct arena *arena, struct block *block, struct error *err)
{
    struct block_builder builder;

    *block = (struct block){0};
    bool ok = block_builder_init(&builder, err) && block_builder_add(&builder, profile, err) &&
              block_encode(&builder, arena, block, err);
    block_builder_release(&builder);
    return ok;
}

static bool decode(struct block *block, struct arena *arena, struct profile *profile, struct error *err)
{
    return block_decode(block, SEGMENT_WHOLE, arena, profile, err);
}

static void a_block_keeps_every_field(void **state)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct arena arena = {0};
        struct profile original, decoded, shared;
        struct block block;
        struct error err;
        fill(&original, &arena, seed);
        assert_true(encode(&original, &arena, &block, &err) && decode(&block, &arena, &decoded, &err) &&
                    profile_init(&shared, &arena, NULL, &err));
        struct profile a = canonical(&original, &shared), b = canonical(&decoded, &shared);
        assert_int_equal(a.windows.count, b.windows.count);
        assert_int_equal(a.samples.count, b.samples.count);
        for (size_t i = 0; i < a.windows.count; i++) {
            const struct window *x = &a.windows.items[i], *y = &b.windows.items[i];
            assert_true(x->series == y->series && x->idle == y->idle);
            assert_memory_equal(&x->start_ms, &y->start_ms,
                                offsetof(struct window, is_thinned) - offsetof(struct window, start_ms));
        }
        for (size_t i = 0; i < a.samples.count; i++) {
            const struct sample *x = &a.samples.items[i], *y = &b.samples.items[i];
            assert_true(x->window == y->window && x->thread == y->thread && x->attributes == y->attributes &&
                        x->node == y->node);
            assert_true(x->count == y->count && x->value == y->value);
        }
        arena_release(&arena);
    }
}

static void a_reader_skips_a_column_that_it_does_not_know(void **state)
{
    struct arena arena = {0};
    struct profile original, decoded = {0};
    struct block block;
    struct error err;
    struct column_reader known[BODY_COLUMN_COUNT] = {0};
    byte_array columns[200] = {0};

    fill(&original, &arena, 5);
    byte_array_append(&arena, &columns[BODY_COLUMN_COUNT], "new", 3);
    byte_array_append(&arena, &columns[COUNT_OF(columns) - 1], "newer", 5);
    assert_true(encode(&original, &arena, &block, &err) &&
                columns_unpack(block.body, COLUMNS_BEFORE(BODY_COLUMN_COUNT), &arena, known, &err));
    for (size_t i = 0; i < BODY_COLUMN_COUNT; i++)
        byte_array_append(&arena, &columns[i], known[i].next, column_size(&known[i]));
    assert_true(columns_pack(columns, COUNT_OF(columns), block.head, &arena, &block.body, &err) &&
                decode(&block, &arena, &decoded, &err));
    assert_int_equal(decoded.samples.count, original.samples.count);
    arena_release(&arena);
}

/* Each window has the same `stack_count` deep stacks, whose values are small and never change, and one more stack whose
 * value grows from window to window. */
static void fill_steadily(struct profile *profile, struct arena *arena, enum kind kind, int window_count,
                          int stack_count)
{
    struct error err;

    assert_true(profile_init(profile, arena, &(struct origin){"api", "a", "{}"}, &err));
    struct series series = profile_series(profile, "heap", "bytes", kind);
    for (int64_t i = 1; i <= window_count; i++) {
        struct window window = {profile_intern_series(profile, &series), .start_ms = i, .end_ms = i + 1};
        uint32_t id = profile_add_window(profile, &window), frames[12];
        uint64_t random = 1;
        for (int stack = 0; stack <= stack_count; stack++) {
            int64_t value = stack ? 1 + (kind == KIND_GAUGE ? (int64_t)(test_random(&random) % 999) : 0) : 100000 * i;
            for (size_t j = 0; j < COUNT_OF(frames); j++)
                frames[j] = any_frame(profile, &random);
            uint32_t node = call_tree_stack(&profile->tree, frames, COUNT_OF(frames), 0, false);
            array_add(arena, &profile->samples, (struct sample){id, .node = node, .count = 1, .value = value});
        }
    }
    assert_true(profile_normalize(profile, &err));
}

static int64_t total_value(const struct profile *profile)
{
    int64_t total = 0;

    for (size_t i = 0; i < profile->samples.count; i++)
        total += profile->samples.items[i].value;
    return total;
}

static void a_gauge_is_stored_as_its_changes(void **state)
{
    struct arena arena = {0};
    struct profile original, decoded = {0};
    struct column_reader columns[BODY_COLUMN_COUNT] = {0};
    struct block block;
    struct error err;

    fill_steadily(&original, &arena, KIND_GAUGE, 50, 100);
    assert_true(encode(&original, &arena, &block, &err) && decode(&block, &arena, &decoded, &err) &&
                columns_unpack(block.body, COLUMNS_BEFORE(BODY_COLUMN_COUNT), &arena, columns, &err));
    /* A stack's number takes a byte. The first snapshot has all stacks, and each later one only the one that grew. */
    assert_int_equal(columns[BODY_STACKS].end - columns[BODY_STACKS].next, 101);
    assert_int_equal(columns[BODY_CHANGED_STACKS].end - columns[BODY_CHANGED_STACKS].next, 49);
    assert_int_equal(decoded.samples.count, original.samples.count);
    assert_int_equal(total_value(&decoded), total_value(&original));

    /* A reader that starts in the middle still gets whole snapshots. */
    assert_true(block_decode(&block, &(struct segment_request){READ_SAMPLES, {50, 51}}, &arena, &decoded, &err));
    assert_int_equal(decoded.samples.count, 101);
    arena_release(&arena);
}

static void a_large_block_has_an_overview_with_its_total_and_its_heavy_stack(void **state)
{
    struct arena arena = {0};
    struct profile original, decoded = {0};
    struct block block;
    struct error err;
    bool has_heavy_stack = false;

    fill_steadily(&original, &arena, KIND_DELTA, 1, 20000);
    assert_true(encode(&original, &arena, &block, &err) &&
                block_decode(&block, &(struct segment_request){READ_OVERVIEW, TIME_RANGE_ALL}, &arena, &decoded, &err));
    assert_int_equal(decoded.depth, READ_OVERVIEW);
    assert_true(decoded.tree.nodes.count < original.tree.nodes.count / 10);
    assert_int_equal(total_value(&decoded), total_value(&original));
    decoded.samples = decoded.overview;
    assert_int_equal(total_value(&decoded), total_value(&original));
    for (size_t i = 0; i < decoded.samples.count; i++)
        has_heavy_stack |= decoded.samples.items[i].value == 100000;
    assert_true(has_heavy_stack);
    arena_release(&arena);
}

static void every_changed_byte_is_noticed(void **state)
{
    struct arena arena = {0};
    struct profile profile;
    struct block block;
    struct error err;

    fill(&profile, &arena, 5);
    assert_true(encode(&profile, &arena, &block, &err) && block_check(&block, &err));
    for (size_t at = 0; at < block.head.size + block.body.size; at++) {
        uint8_t *byte =
            (uint8_t *)(at < block.head.size ? &block.head.data[at] : &block.body.data[at - block.head.size]);
        *byte ^= 0x10;
        assert_false(block_check(&block, &err));
        assert_int_equal(err.kind, ERROR_DAMAGE);
        *byte ^= 0x10;
    }
    arena_release(&arena);
}

/* Changes some bytes of a part's columns and gives it a correct checksum, as a database from elsewhere could have. */
static struct bytes forge(struct bytes packed, struct bytes head, struct bytes new_head, size_t count, uint64_t *random,
                          struct arena *arena)
{
    struct column_reader readers[BODY_COLUMN_COUNT] = {0};
    byte_array columns[BODY_COLUMN_COUNT];
    struct error err;

    assert_true(columns_check(packed, head, &err));
    assert_true(columns_unpack(packed, COLUMNS_BEFORE(count), arena, readers, &err));
    for (size_t i = 0; i < count; i++) {
        columns[i] = (byte_array){(uint8_t *)readers[i].next, (size_t)(readers[i].end - readers[i].next)};
        if (columns[i].count && test_random(random) % 12 == 0)
            columns[i].items[test_random(random) % columns[i].count] = (uint8_t)test_random(random);
    }
    assert_true(columns_pack(columns, count, new_head, arena, &packed, &err));
    return packed;
}

static void a_forged_block_is_refused_or_refers_only_to_what_it_has(void **state)
{
    int refused = 0;

    for (uint64_t seed = 1; seed <= 500; seed++) {
        struct arena arena = {0};
        uint64_t random = seed * 0xd1342543de82ef95U;
        struct profile profile, copy;
        struct block valid, forged;
        struct error err;
        fill(&profile, &arena, 7);
        for (size_t i = 0; seed % 2 && i < profile.samples.count; i++) /* Only positive deltas get a digest. */
            profile.samples.items[i].count = profile.samples.items[i].value = (int64_t)i + 1;
        for (size_t i = 0; seed % 2 && i < profile.series.count; i++)
            profile.series.items[i].kind = KIND_DELTA;
        assert_true(encode(&profile, &arena, &valid, &err));
        forged.head = forge(valid.head, (struct bytes){0}, (struct bytes){0}, HEAD_COLUMN_COUNT, &random, &arena);
        forged.body = forge(valid.body, valid.head, forged.head, BODY_COLUMN_COUNT, &random, &arena);
        if (decode(&forged, &arena, &profile, &err)) {
            assert_true(profile_init(&copy, &arena, NULL, &err) && profile_merge(&copy, &profile, &err));
        } else {
            assert_int_equal(err.kind, ERROR_DAMAGE);
            refused++;
        }
        if (block_decode(&forged, &(struct segment_request){READ_FUNCTIONS, TIME_RANGE_ALL}, &arena, &profile, &err))
            for (size_t i = 0; i < profile.function_totals.count; i++)
                assert_true(profile.function_totals.items[i].window < profile.windows.count &&
                            profile.function_totals.items[i].name < profile.tree.strings.strings.count);
        arena_release(&arena);
    }
    assert_in_range(refused, 50, 450);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_block_keeps_every_field),
        cmocka_unit_test(a_reader_skips_a_column_that_it_does_not_know),
        cmocka_unit_test(a_gauge_is_stored_as_its_changes),
        cmocka_unit_test(a_large_block_has_an_overview_with_its_total_and_its_heavy_stack),
        cmocka_unit_test(every_changed_byte_is_noticed),
        cmocka_unit_test(a_forged_block_is_refused_or_refers_only_to_what_it_has),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

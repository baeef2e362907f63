/* tests/core/test_core.c: arenas, tables, call trees, text and selectors. */
#include "core/call_tree.h"
#include "core/selector.h"
#include "core/text.h"
#include "tests/support/support.h"

static void an_arena_refuses_what_is_over_its_limit_and_remembers(void **state)
{
    struct arena arena = {.limit_bytes = MIB};
    id_array ids = {0};
    struct error err;

    assert_non_null(arena_array(&arena, 0, 8));
    for (uint32_t i = 0; i < MIB; i++)
        array_add(&arena, &ids, i);
    assert_in_range(ids.count, MIB / 8, MIB / 4);
    assert_int_equal(ids.items[ids.count - 1], ids.count - 1);
    assert_false(arena_check(&arena, &err));
    assert_string_equal(err.message, "needs more memory than the limit of 1 MiB");
    arena_release(&arena);
    assert_true(arena_check(&arena, &err));
    assert_null(arena_array(&arena, SIZE_MAX / 2, 4));
}

static void a_small_arena_takes_little_memory(void **state)
{
    struct arena arena = {0};

    assert_string_equal(arena_printf(&arena, "connection %s", "refused"), "connection refused");
    assert_in_range(arena.used_bytes, 1, 256);
    arena_release(&arena);
}

static void a_table_gives_each_key_one_id(void **state)
{
    struct arena arena = {0};
    TABLE(uint64_t) table = {0};

    for (int round = 0; round < 2; round++) {
        for (uint64_t i = 0; i < 100000; i++) {
            uint64_t key = i << 40;
            assert_int_equal(table_intern(&arena, &table, &key), i);
        }
    }
    assert_int_equal(table_find(&table, &(uint64_t){1}), NO_ID);
    arena_release(&arena);
}

static void text_from_outside_becomes_valid(void **state)
{
    static const struct {
        const char *text, *valid;
    } cases[] = {
        {"caf\xc3\xa9 \xf0\x9f\x94\xa5", "caf\xc3\xa9 \xf0\x9f\x94\xa5"},
        {"a\xff", "a\xef\xbf\xbd"},
        {"\xc0\xaf", "\xef\xbf\xbd\xef\xbf\xbd"},
        {"\xed\xa0\x80", "\xef\xbf\xbd\xef\xbf\xbd\xef\xbf\xbd"},
        {"cut \xe2\x82", "cut \xef\xbf\xbd\xef\xbf\xbd"},
    };
    struct arena arena = {0};
    struct string_table strings;

    assert_true(string_table_init(&strings, &arena));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint32_t id = string_table_add(&strings, cases[i].text);
        assert_string_equal(string_table_get(&strings, id), cases[i].valid);
        assert_int_equal(string_table_add(&strings, cases[i].valid), id);
    }
    uint32_t id = string_table_add(&strings, arena_printf(&arena, "%*s", (int)TEXT_MAX_BYTES * 2, "long"));
    assert_int_equal(strlen(string_table_get(&strings, id)), TEXT_MAX_BYTES);
    assert_string_equal(text_collapsed(&arena, "a;b\033[2J\xc2\x9b\n"), "a:b [2J  ");
    arena_release(&arena);
}

static void selectors_match_as_in_prometheus(void **state)
{
    static const struct origin origin = {"api", "a1:80", "{\"env\":\"prod\",\"span id\":\"x\\\"y\"}"};
    static const struct {
        const char *text;
        bool matches;
    } cases[] = {
        {"{}", true},
        {"{env=\"prod\",instance=~\"a.*\"}", true},
        {" { env != 'dev' , service = \"api\", } ", true},
        {"env=prod", true},
        {"{instance=~\"a\\d:\\\\d+\"}", true},
        {"{\"span id\"=\"x\\\"y\"}", true},
        {"{region=\"\"}", true},
        {"{instance=~\"a\"}", false},
        {"{env!~\"pro|prod\"}", false},
        {"{env=\"prod\",service=\"web\"}", false},
    };
    static const char *const bad[] = {"{env}",      "{env=}",     "{env=\"a", "{env=\"a\"", "{a=\"b\" c=\"d\"}",
                                      "{a=~\"(\"}", "{a==\"b\"}", "{=\"b\"}", "a=b}"};
    struct error err;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct selector *selector = selector_parse(cases[i].text, &err);
        assert_non_null(selector);
        assert_int_equal(selector_matches(selector, &origin), cases[i].matches);
        selector_free(selector);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_null(selector_parse(bad[i], &err));
}

static void a_runaway_expression_is_an_error_and_no_mismatch(void **state)
{
    struct error err;
    struct selector *selector = selector_parse("{service=~\"(a+)+\"}", &err);

    assert_false(selector_matches(selector, &(struct origin){"aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaab", "", "{}"}));
    assert_false(selector_check(selector, &err));
    assert_contains(err.message, "too many steps");
    selector_free(selector);
}

static void a_call_tree_has_one_node_for_each_parent_and_frame(void **state)
{
    enum { STEPS = 20000, FRAMES = 4 };
    struct arena arena = {0};
    struct call_tree tree;
    uint32_t(*children)[FRAMES] = arena_array(&arena, STEPS + 1, sizeof *children), node = 0, count = 1;
    uint64_t random = 1;

    assert_true(call_tree_init(&tree, &arena));
    for (int step = 0; step < STEPS; step++) {
        uint32_t parent = test_random(&random) % 8 ? node : 0, frame = test_random(&random) % FRAMES;
        if (!children[parent][frame])
            children[parent][frame] = count++;
        node = call_tree_child(&tree, parent, frame + 1);
        assert_int_equal(node, children[parent][frame]);
    }
    assert_int_equal(tree.nodes.count, count);
    arena_release(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_arena_refuses_what_is_over_its_limit_and_remembers),
        cmocka_unit_test(a_small_arena_takes_little_memory),
        cmocka_unit_test(a_table_gives_each_key_one_id),
        cmocka_unit_test(a_call_tree_has_one_node_for_each_parent_and_frame),
        cmocka_unit_test(text_from_outside_becomes_valid),
        cmocka_unit_test(selectors_match_as_in_prometheus),
        cmocka_unit_test(a_runaway_expression_is_an_error_and_no_mismatch),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

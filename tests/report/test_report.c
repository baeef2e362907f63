/* tests/report/test_report.c: the parts of reports that can be checked without a profile: names, colours, statistics
 * and JSON. */
#include <math.h>
#include <stdlib.h>

#include "core/json.h"
#include "query/function_names.h"
#include "query/statistics.h"
#include "report/tree.h"
#include "tests/support/support.h"

static void names_shorten_as_in_pprof(void **state)
{
    static const char *const cases[][2] = {
        {"net/http.(*Server).Serve", "http.(*Server).Serve"},
        {"example.org/shop/v3.(*Cart).Add", "shop.(*Cart).Add"},
        {"example.org/shop/v12/db.Open", "db.Open"},
        {"example.org/shop/v1.Open", "v1.Open"},
        {"a/b.sum[go.shape.struct { c/d.T }]", "b.sum[go.shape.struct { c/d.T }]"},
        {"main.main", "main.main"},
        {"org.shop.Cart$Item.price(int)", "Cart$Item.price"},
        {"org.shop.Cart.<init>", "Cart.<init>"},
        {"org.shop.Cart.<clinit>", "org.shop.Cart.<clinit>"},
        {"(anonymous namespace)::flush", "flush"},
        {"shop::db::Table::find<int, long>(int)", "Table::find<int, long>"},
        {"shop::_Outer::Inner::~Inner()", "Inner::~Inner"},
        {"std::vector::push_back", "std::vector::push_back"},
        {"", ""},
    };
    struct arena arena = {0};

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(function_short_name(cases[i][0], &arena), cases[i][1]);
    arena_release(&arena);
}

static void colours_are_those_of_pprof(void **state)
{
    assert_int_equal(function_color("main.work"), 28173);
    assert_int_equal(function_color("net/http.(*Server).Serve"), 998111);
    assert_int_equal(function_color("malloc"), 307427);
    assert_int_equal(function_color("org.shop.Cart.add"), function_color("org::find"));
}

static void the_t_distribution_matches_its_tables(void **state)
{
    static const double cases[][3] = {
        {12.7062, 1, 0.05}, {2.7764, 4, 0.05}, {4.5869, 10, 0.001}, {1.9623, 1000, 0.05}, {0, 7, 1}};

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_true(fabs(statistics_t_tail(cases[i][0], cases[i][1]) / cases[i][2] - 1) < 0.001);
}

/* The values are those of a G-test on the tables (10, 90; 30, 70) and (0, 100; 20, 80), worked out from its formula. */
static void the_deviance_of_two_shares_is_the_g_statistic(void **state)
{
    assert_true(fabs(statistics_share_deviance((struct exposed){10, 100}, (struct exposed){30, 100}) - 12.9715) <
                0.001);
    assert_true(fabs(statistics_share_deviance((struct exposed){0, 100}, (struct exposed){20, 100}) - 29.9527) < 0.001);
    assert_true(statistics_share_deviance((struct exposed){10, 100}, (struct exposed){30, 300}) == 0);
}

static void json_is_exact_and_safe_in_a_script_and_on_a_terminal(void **state)
{
    char *text;
    size_t size;
    struct json_writer json = {open_memstream(&text, &size)};
    struct error err;

    json_open_object(&json, NULL);
    json_open_array(&json, "numbers");
    json_write_integer(&json, NULL, INT64_MIN);
    json_write_real(&json, NULL, 2.0, 6);
    json_write_real(&json, NULL, 1.0 / 3, 3);
    json_close_array(&json);
    json_write_string(&json, "markup", "</script>\"\\");
    json_write_string(&json, "controls", "\x01\x7f\xc2\x85\xc2\xa9");
    json_write_string(&json, "invalid", "a\xff");
    json_write_string(&json, "absent", NULL);
    assert_true(json_finish(&json, &err));
    fclose(json.out);
    assert_string_equal(text, "{\"numbers\":[-9223372036854775808,2,0.333],\"markup\":\"\\u003c/script>\\\"\\\\\","
                              "\"controls\":\"\\u0001\\u007f\\u0085\xc2\xa9\",\"invalid\":\"a\xef\xbf\xbd\","
                              "\"absent\":null}\n");
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_shorten_as_in_pprof),
        cmocka_unit_test(colours_are_those_of_pprof),
        cmocka_unit_test(the_t_distribution_matches_its_tables),
        cmocka_unit_test(the_deviance_of_two_shares_is_the_g_statistic),
        cmocka_unit_test(json_is_exact_and_safe_in_a_script_and_on_a_terminal),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include <math.h>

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

static void holm_steps_down_and_stops_at_the_first_miss(void **state)
{
    assert_true(statistics_cutoff((double[]){0.04, 0.012, 0.016, 0.03}, 4, 0.05) == 0.016);
    assert_true(statistics_cutoff((double[]){0.02, 0.02, 0.02}, 3, 0.05) < 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_shorten_as_in_pprof),
        cmocka_unit_test(colours_are_those_of_pprof),
        cmocka_unit_test(the_t_distribution_matches_its_tables),
        cmocka_unit_test(holm_steps_down_and_stops_at_the_first_miss),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

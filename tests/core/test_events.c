/* tests/core/test_events.c: the rules that every row of the table of events must keep. */
#include "core/events.h"
#include "core/units.h"
#include "tests/support/support.h"

static void each_event_is_found_by_its_name(void **state)
{
    for (size_t i = 0; i < event_type_count; i++) {
        assert_ptr_equal(event_type_find(event_types[i].name), &event_types[i]);
        assert_int_equal(event_is_sampled_time(event_types[i].name), event_types[i].is_sampled_time);
    }
}

static void an_event_outside_the_table_is_not_found(void **state)
{
    assert_null(event_type_find(""));
    assert_null(event_type_find("CPU"));
    assert_false(event_is_sampled_time("jdk.Custom"));
}

static void each_event_has_a_kind_and_a_unit_that_can_be_stored(void **state)
{
    for (size_t i = 0; i < event_type_count; i++) {
        const struct event_type *type = &event_types[i];
        assert_true(type->kind == KIND_DELTA || type->kind == KIND_GAUGE);
        assert_string_equal(unit_stored(type->unit), type->unit);
        if (type->is_sampled_time || type->is_counter_in_pprof)
            assert_int_equal(type->kind, KIND_DELTA);
    }
}

static void no_two_events_share_a_default_rank(void **state)
{
    for (size_t i = 0; i < event_type_count; i++)
        for (size_t j = 0; j < i && event_types[i].default_rank; j++)
            assert_int_not_equal(event_types[i].default_rank, event_types[j].default_rank);
}

static size_t count_uses_of_pprof_value_type(const char *value_type)
{
    size_t count = 0;

    for (size_t i = 0; i < event_type_count; i++)
        for (size_t j = 0; j < EVENT_MAX_PPROF_NAMES && event_types[i].pprof[j].value_type; j++)
            count += strcmp(event_types[i].pprof[j].value_type, value_type) == 0;
    return count;
}

static void a_pprof_value_type_leads_back_to_one_event(void **state)
{
    for (size_t i = 0; i < event_type_count; i++)
        for (size_t j = 0; j < EVENT_MAX_PPROF_NAMES && event_types[i].pprof[j].value_type; j++)
            assert_int_equal(count_uses_of_pprof_value_type(event_types[i].pprof[j].value_type), 1);
}

static void an_event_borrows_pprof_names_only_from_one_of_its_kind_and_unit(void **state)
{
    for (size_t i = 0; i < event_type_count; i++) {
        const struct event_type *type = &event_types[i];
        if (!type->pprof_written_as)
            continue;
        const struct event_type *other = event_type_find(type->pprof_written_as);
        assert_null(type->pprof[0].value_type);
        assert_non_null(other);
        assert_non_null(other->pprof[0].value_type);
        assert_int_equal(other->kind, type->kind);
        assert_string_equal(other->unit, type->unit);
    }
}

static bool is_same_pyroscope_id(const struct pyroscope_names *a, const struct pyroscope_names *b)
{
    return strcmp(a->name, b->name) == 0 && strcmp(a->value_type, b->value_type) == 0 &&
           strcmp(a->period_type, b->period_type) == 0;
}

static void a_pyroscope_id_is_complete_and_leads_back_to_one_event(void **state)
{
    for (size_t i = 0; i < event_type_count; i++) {
        const struct pyroscope_names *names = &event_types[i].pyroscope;
        if (!names->name)
            continue;
        assert_true(names->count_type && names->value_type && names->period_type && names->period_unit);
        for (size_t j = 0; j < i; j++)
            assert_false(event_types[j].pyroscope.name && is_same_pyroscope_id(names, &event_types[j].pyroscope));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_event_is_found_by_its_name),
        cmocka_unit_test(an_event_outside_the_table_is_not_found),
        cmocka_unit_test(each_event_has_a_kind_and_a_unit_that_can_be_stored),
        cmocka_unit_test(no_two_events_share_a_default_rank),
        cmocka_unit_test(a_pprof_value_type_leads_back_to_one_event),
        cmocka_unit_test(an_event_borrows_pprof_names_only_from_one_of_its_kind_and_unit),
        cmocka_unit_test(a_pyroscope_id_is_complete_and_leads_back_to_one_event),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* tests/core/test_labels.c: the canonical text of labels, and looking up the labels of a series. */
#include "core/labels.h"
#include "tests/support/support.h"

static void the_service_and_the_instance_are_looked_up_like_labels(void **state)
{
    struct series_labels labels;

    assert_true(series_labels_open(&labels, &(struct origin){"api", "a1:80", "{\"env\":\"pr\\\"od\"}"}));
    assert_string_equal(series_labels_get(&labels, "service"), "api");
    assert_string_equal(series_labels_get(&labels, "instance"), "a1:80");
    assert_string_equal(series_labels_get(&labels, "env"), "pr\"od");
    series_labels_close(&labels);
}

static void a_missing_label_is_empty(void **state)
{
    struct series_labels labels;

    assert_true(series_labels_open(&labels, &(struct origin){"api", "a1:80", LABELS_NONE}));
    assert_string_equal(series_labels_get(&labels, "env"), "");
    series_labels_close(&labels);
}

static void unknown_labels_differ_from_missing_ones(void **state)
{
    struct series_labels labels;

    assert_true(series_labels_open(&labels, &(struct origin){"api", "a1:80", NULL}));
    assert_null(series_labels_get(&labels, "env"));
    assert_string_equal(series_labels_get(&labels, "service"), "api");
    series_labels_close(&labels);
}

static void labels_that_failed_to_open_can_be_read_and_closed(void **state)
{
    struct series_labels labels;

    assert_false(series_labels_open(&labels, &(struct origin){"api", "a1:80", "{\"env\":"}));
    assert_string_equal(series_labels_get(&labels, "service"), "api");
    assert_string_equal(series_labels_get(&labels, "env"), "");
    series_labels_close(&labels);
}

static void the_canonical_text_is_compact_and_sorted(void **state)
{
    struct arena arena = {0};
    json_t *labels = json_object();
    struct error err;

    assert_succeeds(labels_add(labels, "zone", "b", &err), &err);
    assert_succeeds(labels_add(labels, "env", "prod", &err), &err);
    assert_string_equal(labels_format(&arena, labels), "{\"env\":\"prod\",\"zone\":\"b\"}");
    json_decref(labels);
    arena_release(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_service_and_the_instance_are_looked_up_like_labels),
        cmocka_unit_test(a_missing_label_is_empty),
        cmocka_unit_test(unknown_labels_differ_from_missing_ones),
        cmocka_unit_test(labels_that_failed_to_open_can_be_read_and_closed),
        cmocka_unit_test(the_canonical_text_is_compact_and_sorted),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

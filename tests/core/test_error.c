/* tests/core/test_error.c: what an error keeps as it rises through its callers. */
#include <errno.h>

#include "core/files.h"
#include "core/text.h"
#include "tests/support/support.h"

static void wrapping_adds_context_and_keeps_the_kind(void **state)
{
    struct error err;

    for (enum error_kind kind = ERROR_INPUT; kind <= ERROR_USAGE; kind++) {
        assert_false(error_set(&err, kind, "the cause"));
        assert_false(error_wrap(&err, "chunk %d", 2));
        assert_false(error_wrap(&err, "cpu.jfr"));
        assert_string_equal(err.message, "cpu.jfr: chunk 2: the cause");
        assert_int_equal(err.kind, kind);
        assert_int_equal(error_is_about_input(&err), kind == ERROR_INPUT || kind == ERROR_LIMIT);
    }
}

static void wrapping_keeps_the_errno_of_the_call_that_failed(void **state)
{
    struct error err;

    errno = ENOSPC;
    assert_false(error_errno(&err, "write"));
    errno = EBADF; /* Cleaning up often changes it. */
    error_wrap(&err, "commit");
    assert_string_equal(err.message, "commit: write: No space left on device");
    assert_int_equal(err.kind, ERROR_SYSTEM);
    assert_int_equal(err.system_code, ENOSPC);
}

static void a_new_error_does_not_inherit_an_errno(void **state)
{
    struct error err = {.kind = ERROR_SYSTEM, .system_code = ENOSPC};

    error_set(&err, ERROR_INPUT, "it is cut short");
    assert_int_equal(err.system_code, 0);
}

static void a_long_error_keeps_its_cause(void **state)
{
    struct error err;

    error_set(&err, ERROR_INPUT, "the cause");
    error_wrap(&err, "start%*s", 2000, "");
    assert_int_equal(strncmp(err.message, "start", 5), 0);
    assert_true(text_ends_with(err.message, ": the cause"));
    assert_int_equal(err.kind, ERROR_INPUT);
}

static void a_missing_file_and_a_large_one_differ_without_their_messages(void **state)
{
    struct memory_source source = memory_source_of(bytes_of("four"));
    struct arena arena = {0};
    struct bytes content;
    struct error err;

    assert_false(file_read_all(TEST_DATA "/no such file", MIB, &arena, &content, &err));
    assert_int_equal(err.kind, ERROR_SYSTEM);
    assert_int_equal(err.system_code, ENOENT);
    assert_false(source_read_all(&source.source, 3, &arena, &content, &err));
    assert_int_equal(err.kind, ERROR_LIMIT);
    arena_release(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wrapping_adds_context_and_keeps_the_kind),
        cmocka_unit_test(wrapping_keeps_the_errno_of_the_call_that_failed),
        cmocka_unit_test(a_new_error_does_not_inherit_an_errno),
        cmocka_unit_test(a_long_error_keeps_its_cause),
        cmocka_unit_test(a_missing_file_and_a_large_one_differ_without_their_messages),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

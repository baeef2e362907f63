/* tests/fuzz/fuzz_times.c: the input's first line is parsed as a time, a duration and a size. With the rest as the
 * other end, it is also parsed as a range. */
#include "core/scanner.h"
#include "core/times.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena arena = {0};
    struct bytes rest = {data, size};
    const char *first = arena_copy(&arena, scan_until(&rest, '\n')), *second = arena_copy(&arena, rest);
    struct time_range range;
    struct error err;
    int64_t number;
    bool uses_local_zone;

    if (fuzz_accepts(time_parse(first, FUZZ_NOW_MS, &number, NULL, &err), &err))
        REQUIRE(number >= TIME_MIN_MS && number <= TIME_MAX_MS && *time_label(number).text);
    if (fuzz_accepts(time_parse_range(first, *second ? second : NULL, FUZZ_NOW_MS, &range, &uses_local_zone, &err),
                     &err))
        REQUIRE(range.from_ms < range.to_ms && *time_range_label(range).text);
    if (fuzz_accepts(duration_parse(first, &number, &err), &err))
        REQUIRE(number >= 0 && number <= TIME_MAX_MS && *duration_label(number).text);
    if (fuzz_accepts(unit_parse_size(first, &number, &err), &err))
        REQUIRE(number >= 0 && *size_label(number).text);
    arena_release(&arena);
    return 0;
}

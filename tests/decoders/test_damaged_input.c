/* tests/decoders/test_damaged_input.c: changes random bytes of valid files, which must then be read or be refused with
 * an offset. Under the sanitizers this also shows that no damage leads a decoder out of bounds. */
#include "decoders/jfr/chunk.h"
#include "decoders/pprof/pprof.h"
#include "tests/support/support.h"

#define SEEDS 400
#define LIMIT_BYTES (64 * MIB)

static const char *extra_events[] = {"jdk.ThreadSleep", "jdk.JavaMonitorWait"}, *sample_labels[] = {"bytes"};
static const struct decode_options options = {
    .split_threads = true, .extra_events = {extra_events, 2}, .sample_labels = {sample_labels, 1}};

static bool decode_jfr(struct bytes bytes, struct arena *arena, struct error *err)
{
    struct memory_source memory = memory_source_of(bytes);
    struct jfr_header header;
    struct profile profile;
    struct jfr_result result;

    if (!jfr_header_read(&memory.source, 0, &header, err))
        return false;
    if (header.state == JFR_PENDING)
        return true;
    struct jfr_chunk *chunk = jfr_chunk_open(&options, NULL, LIMIT_BYTES, err);
    struct jfr_read read = {&memory.source, &header, INT64_C(1798156800000000000)};
    bool ok = profile_init(&profile, arena, NULL, err) && jfr_chunk_read(chunk, &read, &profile, &result, err);
    jfr_chunk_close(chunk);
    return ok;
}

static bool decode_pprof(struct bytes bytes, struct arena *arena, struct error *err)
{
    struct snapshot snapshot;

    return pprof_read(bytes, &options, NULL, arena, &snapshot, err);
}

static void damage(const char *name, bool (*decode)(struct bytes bytes, struct arena *arena, struct error *err))
{
    struct arena file_arena = {0};
    struct bytes valid = test_data(name, &file_arena);
    int refused = 0;

    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct arena arena = {.limit_bytes = LIMIT_BYTES};
        uint8_t *copy = (uint8_t *)arena_copy(&arena, valid);
        uint64_t random = seed * 0x9e3779b97f4a7c15U;
        size_t reach = seed % 8 ? valid.size : JFR_HEADER_BYTES;
        struct error err;
        for (uint64_t i = 0; i <= seed % 5; i++)
            copy[test_random(&random) % reach] = (uint8_t)test_random(&random);
        if (!decode((struct bytes){copy, valid.size}, &arena, &err)) {
            assert_true(error_is_about_input(&err));
            assert_contains(err.message, "offset ");
            refused++;
        }
        arena_release(&arena);
    }
    assert_in_range(refused, SEEDS / 10, SEEDS - 1);
    arena_release(&file_arena);
}

static void a_damaged_recording_is_read_or_refused_with_an_offset(void **state)
{
    damage("jdk17-live2.jfr.gz", decode_jfr);
    damage("ap-killed.jfr.gz", decode_jfr);
}

static void a_damaged_profile_is_read_or_refused_with_an_offset(void **state)
{
    damage("go126-cpu.pb.gz", decode_pprof);
    damage("go126-heap.pb.gz", decode_pprof);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_damaged_recording_is_read_or_refused_with_an_offset),
        cmocka_unit_test(a_damaged_profile_is_read_or_refused_with_an_offset),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

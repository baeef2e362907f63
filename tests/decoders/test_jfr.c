/* tests/decoders/test_jfr.c: tests what the commands cannot show of the JFR decoder: growing chunks, torn headers,
 * allocations, varints and class names. */
#include "core/times.h"
#include "decoders/jfr/chunk.h"
#include "decoders/jfr/cursor.h"
#include "decoders/jfr/stacks.h"
#include "tests/support/support.h"

#define PROFILER_EXECUTION_SAMPLE 101

struct decoded {
    struct jfr_header header;
    struct profile profile;
    struct jfr_result result;
};

static void read_more(struct jfr_chunk *chunk, struct bytes bytes, struct arena *arena, struct decoded *decoded)
{
    struct memory_source memory = memory_source_of(bytes);
    struct error err;

    assert_true(jfr_header_read(&memory.source, 0, &decoded->header, &err));
    assert_true(profile_init(&decoded->profile, arena, NULL, &err));
    struct jfr_read read = {&memory.source, &decoded->header, decoded->header.start_ns};
    assert_true(jfr_chunk_read(chunk, &read, &decoded->profile, &decoded->result, &err));
}

static void read_whole(struct bytes bytes, struct decode_options options, struct arena *arena, struct decoded *decoded)
{
    struct error err;
    struct jfr_chunk *chunk = jfr_chunk_open(&options, NULL, 0, &err);

    read_more(chunk, bytes, arena, decoded);
    jfr_chunk_close(chunk);
}

static int64_t count_of(const struct decoded *decoded, const char *event)
{
    for (size_t i = 0; i < decoded->result.event_count; i++)
        if (strcmp(decoded->result.counts[i].event, event) == 0)
            return decoded->result.counts[i].samples;
    return 0;
}

static void a_growing_chunk_gives_each_event_once(void **state)
{
    static const struct {
        const char *name;
        int64_t cpu_samples;
    } steps[] = {{"jdk17-live2.jfr.gz", 26},
                 {"jdk17-live3.jfr.gz", 82 - 26},
                 {"jdk17-live3.jfr.gz", 0},
                 {"jdk17-live-finished.jfr.gz", 282 - 82}};
    static const struct decode_options options;
    struct arena arena = {0};
    struct error err;
    struct decoded decoded;
    struct jfr_chunk *chunk = jfr_chunk_open(&options, NULL, 0, &err);

    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        struct memory_source memory = memory_source_of(test_data(steps[i].name, &arena));
        uint64_t hash;
        read_more(chunk, (struct bytes){memory.data, memory.source.size}, &arena, &decoded);
        assert_int_equal(count_of(&decoded, EVENT_CPU), steps[i].cpu_samples);
        assert_int_equal(decoded.result.has_events, steps[i].cpu_samples > 0);
        assert_true(jfr_hash_prefix(&memory.source, &decoded.header, decoded.header.size, &hash, &err));
        assert_int_equal(jfr_chunk_hash(chunk), hash);
    }
    jfr_chunk_close(chunk);
    arena_release(&arena);
}

static void a_time_watermark_keeps_only_later_events(void **state)
{
    struct arena arena = {0};
    struct bytes bytes = test_data("jdk17-live-finished.jfr.gz", &arena);
    struct decoded all, later;

    read_whole(bytes, (struct decode_options){0}, &arena, &all);
    assert_in_range(all.result.earliest_ns, all.header.start_ns, all.result.latest_ns);
    assert_in_range(all.result.latest_ns, all.result.earliest_ns, all.header.start_ns + all.header.duration_ns);

    int64_t middle_ms = (all.result.earliest_ns + all.result.latest_ns) / 2 / NS_PER_MS;
    read_whole(bytes, (struct decode_options){.after_ms = middle_ms}, &arena, &later);
    assert_in_range(count_of(&later, EVENT_CPU), 1, count_of(&all, EVENT_CPU) - 1);
    assert_true(later.result.earliest_ns > middle_ms * NS_PER_MS);
    assert_int_equal(later.result.latest_ns, all.result.latest_ns);

    read_whole(bytes, (struct decode_options){.after_ms = divide_up(all.result.latest_ns, NS_PER_MS)}, &arena, &later);
    assert_false(later.result.has_events);
    assert_int_equal(later.profile.samples.count, 0);
    arena_release(&arena);
}

/* Returns a copy of a chunk of async-profiler, with its CPU samples appended `times` more times. */
static struct bytes repeat_events(struct bytes chunk, int times, struct arena *arena)
{
    byte_array longer = {0};

    byte_array_append(arena, &longer, chunk.data, chunk.size);
    for (; times > 0; times--) {
        for (size_t at = JFR_HEADER_BYTES, size; at < chunk.size; at += size) {
            struct cursor in = {chunk.data + at, chunk.data + chunk.size, false};
            size = cursor_varint(&in);
            if (cursor_varint(&in) == PROFILER_EXECUTION_SAMPLE)
                byte_array_append(arena, &longer, chunk.data + at, size);
        }
    }
    uint64_t size = htobe64(longer.count);
    memcpy(longer.items + 8, &size, sizeof size);
    return byte_array_view(&longer);
}

static void more_events_cost_no_more_allocations(void **state)
{
    struct arena arena = {0};
    struct bytes bytes = test_data("ap-cpu-alloc-lock.jfr.gz", &arena);
    struct decoded once, often;

    read_whole(bytes, (struct decode_options){0}, &arena, &once);
    bytes.size = once.header.size;
    struct bytes repeated = repeat_events(bytes, 99, &arena);

    size_t before = allocation_count;
    read_whole(repeated, (struct decode_options){0}, &arena, &often);
    size_t for_many = allocation_count - before;
    read_whole(bytes, (struct decode_options){0}, &arena, &once);
    size_t for_few = allocation_count - before - for_many;

    assert_int_equal(count_of(&often, EVENT_CPU), 100 * count_of(&once, EVENT_CPU));
    assert_in_range(for_many, 1, for_few + 20); /* A buffer is sized anew for each block of the file. */
    arena_release(&arena);
}

struct torn_source {
    struct byte_source source;
    const uint8_t *data;
    int *torn_reads;
};

static bool read_torn(const struct byte_source *source, uint64_t offset, void *out, size_t size, struct error *err)
{
    const struct torn_source *torn = (const struct torn_source *)source;

    memcpy(out, torn->data + offset, size);
    if (*torn->torn_reads > 0)
        ((uint8_t *)out)[15] ^= (uint8_t)(*torn->torn_reads)--; /* This is the low byte of the chunk's size. */
    return true;
}

static void a_torn_header_is_never_believed(void **state)
{
    struct arena arena = {0};
    struct bytes bytes = test_data("jdk17-live3.jfr.gz", &arena);
    int torn_reads = 0;
    struct torn_source torn = {{bytes.size, read_torn}, bytes.data, &torn_reads};
    struct jfr_header whole, header;
    struct error err;

    assert_true(jfr_header_read(&torn.source, 0, &whole, &err));
    torn_reads = 3;
    assert_true(jfr_header_read(&torn.source, 0, &header, &err));
    assert_int_equal(header.state, JFR_OPEN);
    assert_int_equal(header.size, whole.size);

    torn_reads = 100;
    assert_true(jfr_header_read(&torn.source, 0, &header, &err));
    assert_int_equal(header.state, JFR_PENDING);

    torn_reads = 0;
    ((uint8_t *)bytes.data)[64] = 255;
    assert_true(jfr_header_read(&torn.source, 0, &header, &err));
    assert_int_equal(header.state, JFR_PENDING);
    arena_release(&arena);
}

static void varints_are_skipped_as_they_are_read(void **state)
{
    uint8_t bytes[256];

    for (uint64_t seed = 1; seed < 2000; seed++) {
        uint64_t random = seed * 0x9e3779b97f4a7c15U;
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = (uint8_t)(test_random(&random) | (test_random(&random) % 8 < seed % 8 ? 0x80 : 0));
        struct cursor read = {bytes, bytes + sizeof bytes, false}, skipped = read;
        for (size_t i = 0; i < seed % 60; i++)
            cursor_varint(&read);
        cursor_skip_varints(&skipped, seed % 60);
        assert_ptr_equal(skipped.next, read.next);
        assert_int_equal(skipped.failed, read.failed);
    }
    memset(bytes, 0xff, VARINT_MAX_BYTES);
    assert_int_equal(cursor_varint(&(struct cursor){bytes, bytes + VARINT_MAX_BYTES, false}), UINT64_MAX);
}

static void generated_classes_have_the_same_name_in_every_run(void **state)
{
    static const char *const cases[][2] = {
        {"W$$Lambda$67.182259421", "W$$Lambda"},
        {"W$$Lambda$100+0x00007f514d00a668.71587369", "W$$Lambda"},
        {"W$$Lambda+0x00007f0ac440d628.42938372", "W$$Lambda"},
        {"W$$Lambda.0x00007f69a7042928", "W$$Lambda"},
        {"C$$Lambda$lambda$wrap$2$2630016632.0x00007f", "C$$Lambda"},
        {"java.lang.invoke.LambdaForm$MH.0x0000000801", "java.lang.invoke.LambdaForm$MH"},
        {"java.lang.invoke.LambdaForm$DMH.1510467688", "java.lang.invoke.LambdaForm$DMH"},
        {"a.Hidden+0x00007f51.123", "a.Hidden"},
        {"jdk.internal.reflect.GeneratedMethodAccessor12", "jdk.internal.reflect.GeneratedMethodAccessor"},
        {"jdk.proxy2.$Proxy34", "jdk.proxy.$Proxy"},
        {"com.sun.proxy.$Proxy7", "com.sun.proxy.$Proxy"},
        {"a.B$$LambdaHelper", "a.B$$LambdaHelper"},
        {"a.B$Proxy2Factory", "a.B$Proxy2Factory"},
        {"a.Outer$1", "a.Outer$1"},
        {"libc.so.6", "libc.so.6"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char name[128];
        memcpy(name, cases[i][0], strlen(cases[i][0]) + 1);
        jfr_class_name_fold(name);
        assert_string_equal(name, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_growing_chunk_gives_each_event_once),
        cmocka_unit_test(a_time_watermark_keeps_only_later_events),
        cmocka_unit_test(more_events_cost_no_more_allocations),
        cmocka_unit_test(a_torn_header_is_never_believed),
        cmocka_unit_test(varints_are_skipped_as_they_are_read),
        cmocka_unit_test(generated_classes_have_the_same_name_in_every_run),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* tests/faults/test_chunks.c: interrupts the reading of JFR chunks at exact moments. A low memory limit makes a chunk
 * of a megabyte a large one, which is stored in parts. */
#include "core/log.h"
#include "core/times.h"
#include "ingest/recording.h"
#include "tests/faults/audit.h"
#include "tests/support/support.h"

#define START_NS INT64_C(1750000000000000000)
#define SECOND_NS (SECOND_MS * NS_PER_MS)
#define WINDOW_COUNT 12

static struct fixture {
    struct arena arena;
    const char *folder, *database;
    struct pipeline pipeline;
    struct feed feed;
    struct recording recording;
    struct audit audit;
} f;

/* A file in memory. When `countdown` reaches 0, that read fails, or else first stores `rival`. */
struct eventful_file {
    struct byte_source source;
    struct bytes bytes, rival;
    size_t countdown;
};

static void store_all(struct bytes bytes);

static bool read_eventfully(const struct byte_source *source, uint64_t offset, void *out, size_t size,
                            struct error *err)
{
    struct eventful_file *file = (struct eventful_file *)source;

    if (file->countdown && --file->countdown == 0) {
        if (!file->rival.size)
            return error_set(err, ERROR_SYSTEM, "read: Input/output error");
        store_all(file->rival);
    }
    memcpy(out, file->bytes.data + offset, size);
    return true;
}

static struct eventful_file file_of(struct bytes bytes)
{
    return (struct eventful_file){{bytes.size, read_eventfully}, bytes};
}

/* Does what a poll does that has time for one commit. */
static bool store_next(struct recording *recording, struct eventful_file *file)
{
    struct recording_view view = {"app.jfr", &file->source, time_now_ms()};
    struct error err;

    return recording_resume(recording, &f.feed, &view, &err) && recording_read_chunk(recording, &f.feed, &view, &err);
}

static void store_rest(struct recording *recording, struct eventful_file *file)
{
    do
        assert_true(store_next(recording, file));
    while (recording->state == RECORDING_HAS_MORE);
    assert_false(recording->has_refused);
}

static void store_all(struct bytes bytes)
{
    struct recording recording = {0};
    struct eventful_file file = file_of(bytes);

    store_rest(&recording, &file);
    recording_release(&recording);
}

static int set_up(void **state)
{
    struct error err;

    f = (struct fixture){.pipeline.job_bytes = MIB};
    f.folder = scratch_folder_make(&f.arena);
    f.database = arena_printf(&f.arena, "%s/profiles.db", f.folder);
    assert_succeeds(writer_open(&f.pipeline.writer, f.database, 0, &err), &err);
    feed_init(&f.feed, &f.pipeline, &(struct origin){"orders", "a", "{}"}, &(struct decode_options){0}, "app.jfr");
    f.feed.kind = FEED_TAIL;
    return 0;
}

static int tear_down(void **state)
{
    recording_release(&f.recording);
    feed_release(&f.feed);
    writer_close(&f.pipeline.writer);
    scratch_folder_remove(f.folder);
    arena_release(&f.arena);
    return 0;
}

static struct jfr_writer begin_chunk(int64_t start_seconds)
{
    struct jfr_writer writer = {&f.arena, START_NS + start_seconds * SECOND_NS, (1 + start_seconds) * SECOND_NS};

    jfr_writer_begin(&writer);
    return writer;
}

static struct bytes copy_of(const struct jfr_writer *writer)
{
    struct bytes bytes = byte_array_view(&writer->bytes);

    return (struct bytes){(const uint8_t *)arena_copy(&f.arena, bytes), bytes.size};
}

/* Adds one sample of every piece of work to each of the windows from `first` up to `end`. */
static struct bytes fill_windows(struct jfr_writer *writer, int first, int end)
{
    for (int window = first; window < end; window++)
        for (int number = 0; number < WORK_MAX_COUNT; number++)
            jfr_writer_flush(writer, (struct work){number, 1}, (10 * window + 5) * SECOND_NS,
                             window == WINDOW_COUNT - 1 && number == WORK_MAX_COUNT - 1);
    return copy_of(writer);
}

static struct bytes large_chunk(void)
{
    struct jfr_writer writer = begin_chunk(0);

    return fill_windows(&writer, 0, WINDOW_COUNT);
}

static void assert_all_is_stored_once(void)
{
    audit_database(f.database, &f.arena, &f.audit);
    for (size_t i = 0; i < WORK_MAX_COUNT; i++)
        assert_int_equal(f.audit.amounts[i], WINDOW_COUNT);
    assert_int_equal(f.audit.gaps.count, 0);
}

static void assert_chunk_is_marked_as_incomplete(void)
{
    audit_database(f.database, &f.arena, &f.audit);
    assert_in_range(f.audit.amounts[WORK_MAX_COUNT - 1], 0, WINDOW_COUNT - 1);
    assert_int_equal(f.audit.gaps.count, 1);
    assert_string_equal(f.audit.gaps.items->reason, GAP_UNFINISHED_CHUNK);
    assert_int_equal(f.audit.gaps.items->start_ms, START_NS / NS_PER_MS);
}

static void a_restart_after_each_part_loses_and_repeats_nothing(void **state)
{
    struct eventful_file file = file_of(large_chunk());
    size_t restart_count = 0;

    for (; store_next(&f.recording, &file) && !f.recording.offset; restart_count++) {
        assert_chunk_is_marked_as_incomplete();
        recording_release(&f.recording);
    }
    assert_true(restart_count >= 2);
    assert_all_is_stored_once();
}

static void a_read_error_anywhere_in_a_large_chunk_only_delays_it(void **state)
{
    struct eventful_file file = file_of(large_chunk());
    size_t failure_count = 0;

    for (size_t countdown = 1; !f.recording.offset; countdown += 1 + countdown / 8) {
        file.countdown = countdown;
        failure_count += !store_next(&f.recording, &file);
        assert_false(f.recording.has_refused);
    }
    assert_true(failure_count >= 10);
    assert_all_is_stored_once();
}

static void two_readers_may_take_turns_with_the_parts(void **state)
{
    struct eventful_file file = file_of(large_chunk());
    struct recording other = {0};

    while (!f.recording.offset)
        assert_true(store_next(&other, &file) && store_next(&f.recording, &file));
    recording_release(&other);
    assert_all_is_stored_once();
}

static void an_open_chunk_may_grow_between_its_parts(void **state)
{
    struct jfr_writer writer = begin_chunk(0);
    struct eventful_file file = file_of(fill_windows(&writer, 0, WINDOW_COUNT - 2));

    assert_true(store_next(&f.recording, &file));
    assert_chunk_is_marked_as_incomplete();
    file = file_of(fill_windows(&writer, WINDOW_COUNT - 2, WINDOW_COUNT - 1));
    store_rest(&f.recording, &file);
    assert_int_equal(f.recording.state, RECORDING_OPEN);
    file = file_of(fill_windows(&writer, WINDOW_COUNT - 1, WINDOW_COUNT));
    store_rest(&f.recording, &file);
    assert_all_is_stored_once();
}

static void a_truncation_between_parts_leaves_a_gap_until_a_copy_arrives(void **state)
{
    struct bytes chunk = large_chunk();
    struct eventful_file file = file_of(chunk);

    assert_true(store_next(&f.recording, &file));
    file = file_of((struct bytes){chunk.data, 0});
    store_rest(&f.recording, &file);
    assert_null(f.recording.decoder.reader);
    assert_chunk_is_marked_as_incomplete();
    store_all(chunk);
    assert_all_is_stored_once();
}

/* A dump ends the first chunk, and SIGTERM the second. While the repository's target decodes the second, the target of
 * the dump stores the end of the first. That is tried at each of the reads. */
static void a_chunk_that_is_completed_while_the_next_is_decoded_leaves_no_gap(void **state)
{
    int round = 0;

    for (bool has_raced = true; has_raced; round++) {
        struct jfr_writer first = begin_chunk(30 * round), second = begin_chunk(30 * round + 20);
        jfr_writer_flush(&first, (struct work){0, 1}, 10 * SECOND_NS, false);
        store_all(copy_of(&first));
        jfr_writer_flush(&first, (struct work){1, 1}, 20 * SECOND_NS, true);
        jfr_writer_flush(&second, (struct work){2, 1}, 10 * SECOND_NS, true);

        struct eventful_file file = file_of(copy_of(&second));
        file.rival = copy_of(&first);
        file.countdown = (size_t)round + 1;
        store_rest(&f.recording, &file);
        recording_release(&f.recording);
        has_raced = file.countdown == 0;
        if (!has_raced)
            store_all(file.rival);
    }
    audit_database(f.database, &f.arena, &f.audit);
    for (size_t i = 0; i < 3; i++)
        assert_int_equal(f.audit.amounts[i], round);
    assert_int_equal(f.audit.gaps.count, 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_restart_after_each_part_loses_and_repeats_nothing),
        TEST(a_read_error_anywhere_in_a_large_chunk_only_delays_it),
        TEST(two_readers_may_take_turns_with_the_parts),
        TEST(an_open_chunk_may_grow_between_its_parts),
        TEST(a_truncation_between_parts_leaves_a_gap_until_a_copy_arrives),
        TEST(a_chunk_that_is_completed_while_the_next_is_decoded_leaves_no_gap),
    };

    log_mute(true);
    return cmocka_run_group_tests(tests, NULL, NULL);
}

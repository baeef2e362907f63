/* tests/faults/fake_jvm.c: each chunk is built in memory by a jfr_writer, and copied to its file in the order that the
 * JDK uses: first the events, then the header. The test can run the daemon, or kill the JVM, between any two writes.
 *
 * The simulation has one thread, so no two of its jobs overlap. To let two readers of one JVM race all the same, the
 * linker routes feed_commit() through this file, which may store another copy of a chunk just before the commit. */
#include "tests/faults/fake_jvm.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ingest/ingest.h"
#include "tests/faults/crowding.h"
#include "tests/faults/fake_loop.h"
#include "tests/support/support.h"

/* These are offsets in a chunk's header. */
#define AT_SIZE_LOW_BYTE 15
#define AT_STATE 64
/* The loss of a shorter chunk would pass for a rounding error: see JFR_ADJACENT_NS. */
#define SHORTEST_CHUNK_MS 3
/* The JDK takes the rate of its ticks from the processor's nominal speed, which can be far from the true one. */
#define FAST_TICKS_PER_MS (NS_PER_MS * 5 / 4)

static const struct fake_jvm *started_jvm;

/* It also sets the file's time, because the kernel does not know the simulated clock. */
static void write_at(int fd, const uint8_t *data, size_t size, size_t offset)
{
    struct timespec now = {time_now_ms() / SECOND_MS, time_now_ms() % SECOND_MS * NS_PER_MS};

    assert_int_equal(pwrite(fd, data, size, (off_t)offset), size);
    assert_int_equal(futimens(fd, (struct timespec[]){now, now}), 0);
}

static const char *folder_of(const struct fake_jvm *jvm)
{
    return arena_printf(jvm->arena, "%s/2026_01_01_00_00_00_%03d", jvm->repository, jvm->generation);
}

static int number_of(const struct fake_jvm *jvm, const struct fake_chunk *chunk)
{
    return (int)(chunk - jvm->chunks) + 1;
}

static void open_chunk(struct fake_jvm *jvm)
{
    assert_true(jvm->chunk_count < FAKE_JVM_MAX_CHUNKS);
    struct fake_chunk *chunk = jvm->open = &jvm->chunks[jvm->chunk_count++];
    int64_t start_ms = jvm->stated_start_ms ? jvm->stamped_ms : time_now_ms();
    int64_t ticks = (time_monotonic_ms() - jvm->began_ms) * (jvm->stated_start_ms ? FAST_TICKS_PER_MS : NS_PER_MS);

    *chunk = (struct fake_chunk){
        .writer = {jvm->arena, start_ms * NS_PER_MS, ticks, .jvm_start_ms = jvm->stated_start_ms},
        .path = arena_printf(jvm->arena, "%s/%03d.jfr", folder_of(jvm), number_of(jvm, chunk)),
        .jvm = jvm->generation,
        .clock_era = jvm->stated_start_ms ? 0 : jvm->ledger->clock_era,
        .began_ms = time_monotonic_ms(),
        .written = JFR_HEADER_BYTES,
    };
    chunk->fd = open(chunk->path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    jfr_writer_begin(&chunk->writer);
    write_at(chunk->fd, chunk->writer.bytes.items, JFR_HEADER_BYTES, 0);
}

void fake_jvm_start(struct fake_jvm *jvm)
{
    if (jvm->open)
        return;
    started_jvm = jvm;
    jvm->generation++;
    jvm->began_ms = time_monotonic_ms();
    assert_int_equal(mkdir(folder_of(jvm), 0700), 0);
    jvm->stated_start_ms = fake_roll(2) ? time_now_ms() : 0;
    fake_clock_advance(SECOND_MS / 2);
    jvm->stamped_ms = time_now_ms();
    open_chunk(jvm);
}

/* Adds a piece of work to the ledger and to the open chunk, and writes all but the header. */
static void write_events(struct fake_jvm *jvm, bool finishes)
{
    struct fake_chunk *chunk = jvm->open;
    struct entry *entry = jvm->flushing = ledger_add(jvm->ledger, SERVICE_JVM);
    const byte_array *bytes = &chunk->writer.bytes;

    fake_clock_advance(finishes ? SHORTEST_CHUNK_MS : 10);
    jvm->stamped_ms = MAX(time_now_ms(), jvm->stamped_ms + SHORTEST_CHUNK_MS);
    int64_t start_ms = chunk->writer.start_ns / NS_PER_MS;
    int64_t elapsed_ms = jvm->stated_start_ms ? jvm->stamped_ms - start_ms : time_monotonic_ms() - chunk->began_ms;
    entry->jvm = chunk->jvm;
    entry->chunk = number_of(jvm, chunk);
    entry->clock_era = chunk->clock_era;
    entry->span = (struct time_range){start_ms, start_ms + elapsed_ms};
    if (jvm->swollen_flushes) {
        jvm->swollen_flushes--;
        jfr_writer_pad(&chunk->writer, FAKE_JVM_JOB_BYTES / 4);
    }
    jfr_writer_flush(&chunk->writer, entry->work, elapsed_ms * NS_PER_MS, finishes);
    write_at(chunk->fd, bytes->items + chunk->written, bytes->count - chunk->written, chunk->written);
    chunk->written = bytes->count;
}

/* Leaves the header as in the middle of an update: the state is 255, and only part of the size is new. */
static void tear_header(struct fake_chunk *chunk)
{
    write_at(chunk->fd, &(uint8_t){255}, 1, AT_STATE);
    write_at(chunk->fd, chunk->writer.bytes.items + AT_SIZE_LOW_BYTE, 1, AT_SIZE_LOW_BYTE);
    chunk->is_torn = true;
}

/* Writes the header, which makes the events of the flush readable. */
static void publish(struct fake_jvm *jvm)
{
    write_at(jvm->open->fd, jvm->open->writer.bytes.items, JFR_HEADER_BYTES, 0);
    jvm->open->is_torn = false;
    jvm->flushing->is_published = true;
    jvm->flushing = NULL;
}

void fake_jvm_write(struct fake_jvm *jvm)
{
    if (!jvm->open)
        return;
    if (!jvm->flushing)
        write_events(jvm, false);
    else if (!jvm->open->is_torn && fake_roll(2))
        tear_header(jvm->open);
    else
        publish(jvm);
}

void fake_jvm_swell(struct fake_jvm *jvm)
{
    jvm->swollen_flushes = 1 + (int)fake_roll(4);
    for (size_t steps = fake_roll(10); steps > 0; steps--)
        fake_jvm_write(jvm);
}

void fake_jvm_kill(struct fake_jvm *jvm)
{
    if (jvm->open)
        close(jvm->open->fd);
    jvm->open = NULL;
    jvm->flushing = NULL;
}

static void finish_chunk(struct fake_jvm *jvm)
{
    if (jvm->flushing)
        publish(jvm);
    write_events(jvm, true);
    publish(jvm);
    jvm->open->is_finished = true;
    fake_jvm_kill(jvm);
}

void fake_jvm_rotate(struct fake_jvm *jvm)
{
    for (int count = fake_roll(4) ? 1 : 2; jvm->open && count > 0; count--) {
        finish_chunk(jvm);
        open_chunk(jvm);
    }
}

static void delete_chunk(struct fake_chunk *chunk)
{
    assert_true(chunk->is_deleted || unlink(chunk->path) == 0);
    chunk->is_deleted = true;
}

void fake_jvm_delete_oldest(struct fake_jvm *jvm)
{
    struct fake_chunk *chunk = jvm->chunks;

    while (chunk < jvm->chunks + jvm->chunk_count && chunk->is_deleted)
        chunk++;
    if (chunk < jvm->chunks + jvm->chunk_count && chunk != jvm->open)
        delete_chunk(chunk);
}

void fake_jvm_exit(struct fake_jvm *jvm)
{
    if (!jvm->open)
        return;
    finish_chunk(jvm);
    for (size_t i = 0; i < jvm->chunk_count; i++)
        if (jvm->chunks[i].jvm == jvm->generation)
            delete_chunk(&jvm->chunks[i]);
    assert_int_equal(rmdir(folder_of(jvm)), 0);
}

static void write_dump(struct fake_jvm *jvm, size_t size, int flags)
{
    int fd =
        open(arena_printf(jvm->arena, "%s/dump.jfr", jvm->repository), O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0600);

    write_at(fd, byte_array_view(&jvm->dump).data + jvm->dump_written, size, jvm->dump_written);
    jvm->dump_written += size;
    close(fd);
}

void fake_jvm_begin_dump(struct fake_jvm *jvm)
{
    jvm->dump.count = jvm->dump_written = 0;
    memset(jvm->dump_ends, 0, sizeof jvm->dump_ends);
    for (size_t i = fake_roll(jvm->chunk_count + 1), end = i + 1 + fake_roll(3); i < MIN(end, jvm->chunk_count); i++) {
        const struct fake_chunk *chunk = &jvm->chunks[i];
        if (!chunk->is_finished && (chunk != jvm->open || jvm->flushing))
            break;
        byte_array_append(jvm->arena, &jvm->dump, chunk->writer.bytes.items, chunk->writer.bytes.count);
        for (size_t j = 0; j < jvm->ledger->count; j++)
            if (jvm->ledger->entries[j].chunk == number_of(jvm, chunk))
                jvm->dump_ends[j] = jvm->dump.count;
    }
    write_dump(jvm, 0, O_TRUNC);
}

void fake_jvm_continue_dump(struct fake_jvm *jvm)
{
    size_t left = jvm->dump.count - jvm->dump_written;

    if (left)
        write_dump(jvm, fake_roll(2) ? left : 1 + fake_roll(left), 0);
}

void fake_jvm_expect_stored(struct fake_jvm *jvm)
{
    for (size_t i = 0; i < jvm->ledger->count; i++) {
        struct entry *entry = &jvm->ledger->entries[i];
        if (!entry->chunk || !entry->is_published)
            continue;
        const struct fake_chunk *chunk = &jvm->chunks[entry->chunk - 1];
        bool is_in_readable_file = (!chunk->is_deleted || chunk->is_held) && !chunk->is_torn;
        bool is_in_dump = jvm->dump_ends[i] && jvm->dump_ends[i] <= jvm->dump_written;
        entry->must_be_stored |= is_in_readable_file || is_in_dump;
    }
    for (size_t i = 0; i < jvm->chunk_count; i++)
        jvm->chunks[i].is_held = !jvm->chunks[i].is_deleted && !crowding_is_on();
}

void fake_jvm_allow_loss(struct fake_jvm *jvm)
{
    for (size_t i = 0; i < jvm->chunk_count; i++)
        jvm->chunks[i].is_held = false;
}

/* Pushes one of the latest chunks if it is finished, as a sender of dumps would. The push may fail, as the disk may. */
static void push_recent_chunk(const struct fake_jvm *jvm, const struct feed *beside)
{
    const struct fake_chunk *chunk = &jvm->chunks[jvm->chunk_count - 1 - fake_roll(MIN(jvm->chunk_count, 4))];
    struct memory_source bytes = memory_source_of(byte_array_view(&chunk->writer.bytes));
    struct feed feed;
    struct error ignored;

    if (!chunk->is_finished)
        return;
    feed_init(&feed, beside->pipeline, &beside->origin, &beside->options, NULL);
    feed.kind = FEED_PUSH;
    ingest(&feed, &(struct input){&bytes.source, "a pushed dump", time_now_ms(), &ignored}, 1);
    feed_release(&feed);
}

// NOLINTBEGIN(bugprone-reserved-identifier): the linker gives these names.
bool __real_feed_commit(struct feed *feed, struct batch *batch, struct error *err);
bool __wrap_feed_commit(struct feed *feed, struct batch *batch, struct error *err);

bool __wrap_feed_commit(struct feed *feed, struct batch *batch, struct error *err)
{
    if (feed->kind == FEED_TAIL && batch->profile && started_jvm && started_jvm->chunk_count && !fake_roll(3))
        push_recent_chunk(started_jvm, feed);
    return __real_feed_commit(feed, batch, err);
}
// NOLINTEND(bugprone-reserved-identifier)

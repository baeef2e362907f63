/* ingest/chunk.c: keeps the promise that each event of a JFR recording is stored exactly once.
 *
 * A JVM publishes events out of order, so a watermark by time would lose some. Instead each chunk has a watermark in
 * the database. It is found by the chunk's identity, which is its start by two clocks, and it says how many of the
 * chunk's bytes are stored and what their hash is. Files therefore need no identity: a dump, a renamed file or a second
 * target is only another copy of the same chunks, and adds only the bytes past their watermarks.
 *
 * One update of a chunk has these steps:
 *
 *   1. Read its watermark, or that of the chunk before it if it has none.
 *   2. Compare this copy with the watermark. It has more bytes, or nothing new, or other bytes than were stored.
 *   3. Decode the new bytes. This is slow, so it happens outside any transaction.
 *   4. Commit the samples, the gaps and the new watermark together. If another process or target has moved the
 *      watermark since step 1, store nothing and start again.
 *
 * A large chunk takes many updates, each of which stores one part and moves the watermark to the part's end. Until the
 * last of them a gap says that the chunk is incomplete, so no crash or deletion in between can go unnoticed.
 *
 * What cannot be stored becomes a gap: a hole between two chunks of one JVM (holes.c), a malformed chunk, or the end of
 * a chunk that was never finished. A copy that turns up later withdraws the gap. */
#include "ingest/chunk.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/log.h"
#include "core/memory.h"
#include "core/threads.h"
#include "ingest/expired_watermarks.h"
#include "ingest/extra_events.h"
#include "ingest/holes.h"
#include "storage/watermarks.h"

/* An update starts again at most this often because someone else has moved the watermark. */
#define MAX_RACES 8

/* One pass through the four steps. A watermark of 0 bytes is one that the database does not have. */
struct chunk_update {
    struct batch batch;
    struct decoder_state *decoder;
    struct feed *feed;
    const struct chunk_copy *chunk;
    struct origin origin;
    struct arena arena;
    bool must_use_parts; /* The new bytes take too much memory to decode at once. */

    /* Step 1 sets these. */
    struct chunk_watermark stored;
    struct chunk_watermark previous; /* For a new chunk, this is the nearest earlier one of the same JVM. */

    /* Step 3 sets these, and step 4 commits them. */
    struct chunk_watermark next;
    struct profile own_profile;
    struct profile *profile; /* It points to `own_profile`, or to a profile that was prefetched. */
    gap_array gaps;
    const char *jvm; /* This is what jfr_chunk_jvm() gives. */

    bool lost_race; /* Step 4 found that the watermark had moved, and stored nothing. */
};

/* How a copy of a chunk compares with what is stored of that chunk. */
enum comparison { COPY_HAS_MORE, COPY_IS_STORED, COPY_DIFFERS };

struct label chunk_subject(const struct jfr_header *header)
{
    struct label subject;

    snprintf(subject.text, sizeof subject.text, "chunk %" PRId64 "/%" PRId64, header->start_ns, header->start_ticks);
    return subject;
}

int64_t chunk_shifted_ms(const struct chunk_copy *chunk, int64_t time_ns)
{
    return add_saturating(time_ns, chunk->shift_ns) / NS_PER_MS;
}

static int64_t chunk_start_ms(const struct chunk_copy *chunk)
{
    return chunk_shifted_ms(chunk, chunk->header.start_ns);
}

struct gap chunk_gap(const struct chunk_copy *chunk, const struct label *subject)
{
    int64_t start_ms = chunk_start_ms(chunk);

    return (struct gap){
        .start_ms = start_ms, .end_ms = start_ms + chunk->header.duration_ns / NS_PER_MS, .subject = subject->text};
}

void decoder_state_close_reader(struct decoder_state *decoder)
{
    jfr_chunk_close(decoder->reader);
    decoder->reader = NULL;
}

bool decoder_state_has_more_parts(const struct decoder_state *decoder)
{
    return decoder->reader && jfr_chunk_has_more_parts(decoder->reader);
}

/* Remembers the carry of a chunk for the next one in the file. A `watermark` of NULL forgets it. */
static void keep_carry(struct decoder_state *decoder, const struct chunk_watermark *watermark)
{
    free(decoder->carry);
    decoder->carry = watermark && !watermark->from_jdk ? strdup(watermark->carry) : NULL;
    if (!watermark || watermark->from_jdk)
        decoder->jdk_sampled_until_ns = watermark ? jfr_carry_sampled_until_ns(watermark->carry) : 0;
}

void decoder_state_release(struct decoder_state *decoder)
{
    decoder_state_close_reader(decoder);
    keep_carry(decoder, NULL);
}

/* Steps 1 and 2: what is stored already */

static struct chunk_watermark find_watermark(struct store *store, const struct feed *feed,
                                             const struct jfr_header *header, struct arena *arena)
{
    return store_find_chunk(store, feed->origin.service, header->start_ns, header->start_ticks, arena);
}

static bool read_watermarks(struct store *store, void *context, struct error *err)
{
    struct chunk_update *update = context;
    const struct jfr_header *header = &update->chunk->header;

    update->stored = find_watermark(store, update->feed, header, &update->arena);
    if (!update->stored.bytes)
        update->previous = store_find_previous_chunk(store,
                                                     &(struct chunk_place){.service = update->feed->origin.service,
                                                                           .start_ns = header->start_ns,
                                                                           .start_ticks = header->start_ticks,
                                                                           .ticks_per_second = header->ticks_per_second,
                                                                           .producer = PRODUCER_UNKNOWN},
                                                     &update->arena);
    return arena_check(&update->arena, err);
}

/* A file that is rewritten in place can give the start of one chunk and the rest of another. That is not bad input, so
 * the error is of a kind that is tried again. */
static bool check_still_there(const struct chunk_copy *chunk, struct error *err)
{
    struct jfr_header now;
    struct error ignored;

    return (jfr_header_read(chunk->source, chunk->header.offset, &now, &ignored) &&
            jfr_header_same_chunk(&now, &chunk->header)) ||
           error_set(err, ERROR_SYSTEM, "the file was replaced while it was read");
}

/* Fails only if the file cannot be read, or was replaced meanwhile. */
static bool compare_with_stored(struct chunk_update *update, enum comparison *comparison, struct error *err)
{
    const struct jfr_header *header = &update->chunk->header;
    const struct chunk_watermark *stored = &update->stored;
    struct decoder_state *decoder = update->decoder;
    bool finished = header->state == JFR_FINISHED;
    uint64_t hash = stored->hash;

    /* An open reader is of use only if it stands exactly at the watermark. It then has the stored hash, so the bytes
     * need not be hashed again. */
    if (decoder->reader &&
        (!jfr_chunk_can_continue(decoder->reader, header) || jfr_chunk_consumed(decoder->reader) != stored->bytes ||
         jfr_chunk_hash(decoder->reader) != stored->hash))
        decoder_state_close_reader(decoder);
    if (stored->bytes && header->size >= stored->bytes && !decoder->reader &&
        !jfr_hash_prefix(update->chunk->source, header, stored->bytes, &hash, err))
        return false;

    /* A finished chunk has one length, so no true copy of it is longer, and no finished copy is shorter. */
    if (hash != stored->hash || stored->bytes == CHUNK_BYTES_LOST || (finished && header->size < stored->bytes) ||
        (stored->finished && header->size > stored->bytes))
        *comparison = COPY_DIFFERS;
    else if (header->size > stored->bytes || (finished && !stored->finished))
        *comparison = COPY_HAS_MORE;
    else
        *comparison = COPY_IS_STORED;
    return *comparison != COPY_DIFFERS || check_still_there(update->chunk, err);
}

/* Step 3: decoding, and the gaps that it shows */

/* These gaps are committed with the watermark, and do not go into the health buffer. If the commit fails, the next read
 * finds them again, and they would then count twice. */
static void add_gap(struct chunk_update *update, int64_t start_ns, int64_t end_ns, struct gap gap)
{
    gap.start_ms = chunk_shifted_ms(update->chunk, start_ns);
    gap.end_ms = chunk_shifted_ms(update->chunk, end_ns);
    gap.service = update->feed->origin.service;
    gap.instance = update->origin.instance;
    gap.detail = arena_printf(&update->arena, "%s: offset %" PRIu64 ": %s", update->chunk->path,
                              update->chunk->header.offset, gap.detail);
    array_add(&update->arena, &update->gaps, gap);
}

static int64_t hole_before_ns(const struct chunk_update *update)
{
    return add_saturating(update->chunk->header.start_ns, -update->previous.end_ns);
}

/* Such losses recur in chunk after chunk, so those that are within an hour of each other are merged into one gap. */
static void add_loss_gaps(struct chunk_update *update, const struct jfr_result *result)
{
    const struct {
        int64_t count;
        const char *reason, *event, *what;
    } losses[] = {
        {result->incomplete_events, GAP_UNDEFINED_REFERENCE, result->incomplete_event,
         "events that count under a placeholder, as the chunk does not define their stack, method or thread"},
        {result->lost_samples, GAP_PRODUCER_LOSS, EVENT_CPU, "CPU time samples that the JVM says it lost"},
        {result->lost_bytes, GAP_PRODUCER_LOSS, NULL, "bytes of events that the JVM says it dropped"},
    };

    for (size_t i = 0; i < COUNT_OF(losses); i++)
        if (losses[i].count)
            add_gap(
                update, update->next.start_ns, update->next.end_ns,
                (struct gap){.event = losses[i].event,
                             .reason = losses[i].reason,
                             .count = losses[i].count,
                             .slack_ms = HOUR_MS,
                             .detail = arena_printf(&update->arena, "%s: %" PRId64, losses[i].what, losses[i].count)});
}

/* Returns the carry to decode this chunk with. It comes from the first of these that exists:
 *
 *   1. The chunk's own watermark.
 *   2. The chunk that ended where this one starts, which may have been in another file.
 *   3. The chunk before it in this file, if a profiler wrote that.
 *   4. The nearest earlier chunk of the same JVM, if the JDK wrote that. */
static const char *choose_carry(const struct chunk_update *update)
{
    if (update->stored.bytes)
        return update->stored.carry;
    if (update->previous.bytes && hole_before_ns(update) <= JFR_ADJACENT_NS)
        return update->previous.carry;
    if (!update->decoder->carry && update->previous.from_jdk)
        return update->previous.carry;
    return update->decoder->carry;
}

/* Leaves the decoder with a reader that stands at the watermark: a prefetched one, or a new one that has skipped
 * there. */
static bool open_reader(struct chunk_update *update, const struct jfr_read *read, struct error *err)
{
    struct decoder_state *decoder = update->decoder;
    const char *carry = choose_carry(update);
    struct prepared_chunk *prepared =
        update->stored.bytes || update->must_use_parts ? NULL : chunk_prefetch_find(decoder->prefetch, read);

    if (prepared) {
        decoder->reader = prepared->reader;
        prepared->reader = NULL;
        update->profile = &prepared->profile;
        update->profile->origin = update->origin;
        jfr_chunk_inherit(decoder->reader, carry);
        return true;
    }
    decoder->reader = jfr_chunk_open(&update->feed->options, carry, update->feed->pipeline->job_bytes, err);
    return decoder->reader &&
           (!update->stored.bytes || jfr_chunk_skip(decoder->reader, read, update->stored.bytes, err));
}

/* Makes the reader go part by part if the new bytes may not fit in memory, or if it has begun to. */
static bool divide_if_needed(struct chunk_update *update, const struct jfr_read *read, struct error *err)
{
    struct jfr_chunk *reader = update->decoder->reader;
    uint64_t consumed = jfr_chunk_consumed(reader);

    update->must_use_parts |= jfr_chunk_has_more_parts(reader) ||
                              jfr_is_large(read->header->size - consumed, update->feed->pipeline->job_bytes);
    return !update->must_use_parts || jfr_chunk_skip(reader, read, consumed, err);
}

/* Sets the profile, the gaps and the next watermark of the update. */
static bool decode_new_bytes(struct chunk_update *update, struct jfr_result *result, struct error *err)
{
    const struct jfr_header *header = &update->chunk->header;
    struct decoder_state *decoder = update->decoder;
    struct jfr_read read = {
        .source = update->chunk->source,
        .header = header,
        .start_ns = add_saturating(header->start_ns, update->chunk->shift_ns),
        .known_duration_ns = update->stored.bytes ? update->stored.end_ns - header->start_ns : 0,
        .jdk_sampled_until_ns = decoder->jdk_sampled_until_ns,
    };

    update->profile = &update->own_profile;
    bool decoded = profile_init(update->profile, &update->arena, &update->origin, err) &&
                   (decoder->reader || open_reader(update, &read, err)) && divide_if_needed(update, &read, err) &&
                   jfr_chunk_read(decoder->reader, &read, update->profile, result, err);
    /* A replaced file explains a failure to decode, so that error takes precedence. */
    if (!check_still_there(update->chunk, err) || !decoded)
        return false;

    update->next = (struct chunk_watermark){
        .start_ns = header->start_ns,
        .start_ticks = header->start_ticks,
        /* An earlier part of a longer copy may have gone further. */
        .end_ns = MAX(add_saturating(header->start_ns, header->duration_ns),
                      update->stored.bytes ? update->stored.end_ns : INT64_MIN),
        .bytes = jfr_chunk_consumed(decoder->reader),
        .hash = jfr_chunk_hash(decoder->reader),
        .finished = header->state == JFR_FINISHED && !jfr_chunk_has_more_parts(decoder->reader),
        .from_jdk = jfr_chunk_is_from_jdk(decoder->reader),
        .carry = jfr_chunk_carry(decoder->reader, &update->arena),
        .source = update->feed->health.source,
        /* A push has no file, so its name is kept as it is. `status` relies on that to tell it from an import. */
        .path = update->feed->kind == FEED_PUSH ? update->chunk->path
                                                : path_to_remember(update->chunk->path, &update->arena),
        .offset = header->offset,
        .last_window_ms = MAX(update->stored.last_window_ms, chunk_start_ms(update->chunk)),
    };
    for (size_t i = 0; i < update->profile->windows.count; i++)
        update->next.last_window_ms = MAX(update->next.last_window_ms, update->profile->windows.items[i].end_ms);
    extra_events_note_chunk(update->feed, decoder->reader, header, update->profile);
    add_loss_gaps(update, result);
    update->jvm = jfr_chunk_jvm(decoder->reader, &update->arena);
    return true;
}

/* Step 4: the commit */

/* The gap spans the whole chunk. Events are not in the order of their times, so the parts that are still to come may
 * have some from any time. */
static void mark_as_incomplete(struct store *store, struct chunk_update *update, const struct label *subject)
{
    const struct chunk_copy *chunk = update->chunk;
    struct gap gap = chunk_gap(chunk, subject);

    gap.service = update->feed->origin.service;
    gap.instance = update->origin.instance;
    gap.reason = GAP_UNFINISHED_CHUNK;
    gap.count = 1;
    gap.detail =
        arena_printf(&update->arena, "%s: offset %" PRIu64 ": only the first %s of this chunk of %s are stored so far",
                     chunk->path, chunk->header.offset, size_label((int64_t)update->next.bytes).text,
                     size_label((int64_t)chunk->header.size).text);
    store_add_uncounted_gap(store, &gap);
}

/* This runs in the transaction that stores the samples, and before them. */
static bool move_watermark(struct store *store, struct batch *batch, struct error *err)
{
    struct chunk_update *update = CONTAINER_OF(batch, struct chunk_update, batch);
    const struct chunk_copy *chunk = update->chunk;
    const char *service = update->feed->origin.service;
    struct label subject = chunk_subject(&chunk->header);

    update->lost_race =
        find_watermark(store, update->feed, &chunk->header, &update->arena).bytes != update->stored.bytes;
    if (update->lost_race) {
        batch->profile = NULL;
        return true;
    }
    assert(update->next.bytes >= update->stored.bytes); /* A watermark never moves back. */
    store_put_chunk(store, service, &update->next);
    /* This copy makes up for any that was cut short or malformed. A chunk that was abandoned before its header was
     * valid has its file as the subject of its gap. */
    store_withdraw_gap(store, service, GAP_UNFINISHED_CHUNK, subject.text);
    store_withdraw_gap(store, service, GAP_UNFINISHED_CHUNK, chunk->path);
    store_withdraw_gap(store, service, GAP_BAD_INPUT, subject.text);
    if (update->next.bytes < chunk->header.size)
        mark_as_incomplete(store, update, &subject);
    for (size_t i = 0; i < update->gaps.count; i++)
        store_add_gap(store, &update->gaps.items[i]);
    holes_update(store,
                 &(struct arrival){&update->origin, chunk, &update->next, update->jvm, .is_new = !update->stored.bytes,
                                   .follows_refused_chunk = update->decoder->refused_end_ns == chunk->header.start_ns},
                 &update->arena, &update->gaps);
    return arena_check(&update->arena, err);
}

static void log_outcome(const struct chunk_update *update, const struct jfr_result *result)
{
    for (size_t i = 0; i < update->gaps.count; i++) {
        const struct gap *gap = &update->gaps.items[i];
        /* Healthy JVMs leave a few references undefined at most rotations, and lose a CPU-time sample every few
         * seconds. A daemon that logged those would fill its log. */
        bool is_routine = strcmp(gap->reason, GAP_UNDEFINED_REFERENCE) == 0 ||
                          (strcmp(gap->reason, GAP_PRODUCER_LOSS) == 0 && gap->event);
        if (update->feed->kind == FEED_IMPORT || !is_routine)
            log_warning("%s", gap->detail);
    }
    if (result->capped_threads)
        log_info("%s: left out %s that %" PRId64 " thread%s had allocated before the recording began",
                 update->chunk->path, size_label(result->capped_bytes).text, result->capped_threads,
                 result->capped_threads == 1 ? "" : "s");
}

static bool store_new_bytes(struct chunk_update *update, struct error *err)
{
    struct jfr_result result;

    if (!decode_new_bytes(update, &result, err))
        return false;
    update->batch = (struct batch){.profile = update->profile, .prepare = move_watermark};
    if (!feed_commit(update->feed, &update->batch, err))
        return false;
    if (!update->lost_race) {
        update->feed->read_bytes += update->next.bytes - update->stored.bytes;
        log_outcome(update, &result);
        keep_carry(update->decoder, &update->next);
    }
    return true;
}

/* The steps together */

/* A watermark is kept for as long as the file that it names exists, so it must follow a file that is renamed. */
static bool has_moved(const struct chunk_update *update)
{
    return *update->stored.path == '/' && access(update->stored.path, F_OK) != 0 &&
           access(update->chunk->path, F_OK) == 0;
}

/* The watermark is read again in this transaction, so that a move by someone else is not undone. */
static bool record_new_path(struct store *store, void *context, struct error *err)
{
    struct chunk_update *update = context;
    struct chunk_watermark watermark = find_watermark(store, update->feed, &update->chunk->header, &update->arena);

    watermark.path = path_to_remember(update->chunk->path, &update->arena);
    watermark.offset = update->chunk->header.offset;
    if (watermark.bytes)
        store_put_chunk(store, update->feed->origin.service, &watermark);
    return arena_check(&update->arena, err);
}

static void add_changed_chunk_gap(struct chunk_update *update)
{
    const struct chunk_copy *chunk = update->chunk;
    struct label subject = chunk_subject(&chunk->header);
    struct gap gap = chunk_gap(chunk, &subject);

    gap.reason = GAP_CHANGED_CHUNK;
    gap.count = 1;
    gap.detail = arena_printf(&update->arena, "%s: offset %" PRIu64 ": skipped a chunk that %s", chunk->path,
                              chunk->header.offset,
                              update->stored.bytes == CHUNK_BYTES_LOST
                                  ? "may be stored in whole or in part, because its watermark was lost to damage"
                                  : "was read before with other bytes, as `jfr scrub` leaves them");
    health_buffer_add_gap(&update->feed->health, gap);
}

static bool run_update(struct chunk_update *update, struct error *err)
{
    enum comparison comparison;

    if (!writer_run(&update->feed->pipeline->writer, read_watermarks, update, err) ||
        !compare_with_stored(update, &comparison, err))
        return false;
    if (comparison == COPY_HAS_MORE)
        return store_new_bytes(update, err);
    if (decoder_state_has_more_parts(update->decoder)) /* None of them may be stored, so the caller must move on. */
        decoder_state_close_reader(update->decoder);
    if (comparison == COPY_DIFFERS)
        add_changed_chunk_gap(update);
    keep_carry(update->decoder, &update->stored);
    return !has_moved(update) || writer_run(&update->feed->pipeline->writer, record_new_path, update, err);
}

bool chunk_store(struct decoder_state *decoder, struct feed *feed, const struct chunk_copy *chunk, struct error *err)
{
    bool must_use_parts = false;

    assert(chunk->header.state != JFR_PENDING);
    for (int race = 0; race < MAX_RACES; race++) {
        struct chunk_update update = {.decoder = decoder,
                                      .feed = feed,
                                      .chunk = chunk,
                                      .arena.limit_bytes = feed->pipeline->job_bytes,
                                      .must_use_parts = must_use_parts};

        update.origin = feed->origin;
        if (feed->tells_jvms_apart && chunk->jvm.size)
            update.origin.instance =
                arena_printf(&update.arena, "%s/%.*s", feed->origin.instance, (int)chunk->jvm.size, chunk->jvm.data);
        bool ok = run_update(&update, err);
        arena_release(&update.arena);
        /* A reader is kept only if it is at the watermark. It must have parts left, or else its chunk must be able to
         * grow, and memory must allow. */
        if (!ok || update.lost_race ||
            (!decoder_state_has_more_parts(decoder) && (chunk->header.state == JFR_FINISHED || memory_is_tight())))
            decoder_state_close_reader(decoder);
        if (!ok && !update.must_use_parts && (err->kind == ERROR_LIMIT || err->kind == ERROR_MEMORY)) {
            must_use_parts = true;
            continue;
        }
        if (!ok && error_is_about_input(err))
            decoder->refused_end_ns = add_saturating(chunk->header.start_ns, chunk->header.duration_ns);
        if (!ok || !update.lost_race)
            return ok;
    }
    return error_set(err, ERROR_SYSTEM, "another process keeps storing the same chunk");
}

/* Chunks that will never be finished */

struct loss {
    struct batch batch;
    const struct jfr_header *header;
    uint64_t known_bytes;
    struct gap gap;
};

static bool record_loss(struct store *store, struct batch *batch, struct error *err)
{
    struct loss *loss = CONTAINER_OF(batch, struct loss, batch);
    struct arena arena = {0};
    struct chunk_watermark watermark = find_watermark(store, batch->feed, loss->header, &arena);

    /* If more is stored than this copy held, another copy went further, and the loss is for that one to report. */
    if (!watermark.finished && watermark.bytes <= loss->known_bytes)
        health_buffer_add_gap(&batch->feed->health, loss->gap);
    arena_release(&arena);
    return true;
}

bool chunk_abandon(struct feed *feed, const struct jfr_header *header, uint64_t known_bytes, struct gap gap,
                   struct error *err)
{
    struct label subject = chunk_subject(header);
    struct loss loss = {{.prepare = record_loss}, header, known_bytes, gap};

    ASSERT_MAY_BLOCK();
    loss.gap.reason = GAP_UNFINISHED_CHUNK;
    loss.gap.count = 1;
    loss.gap.subject = gap.subject ? gap.subject : subject.text;
    return feed_commit(feed, &loss.batch, err);
}

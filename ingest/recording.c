#include "ingest/recording.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <xxhash.h>

#include "core/log.h"
#include "core/memory.h"
#include "ingest/expired_watermarks.h"
#include "storage/watermarks.h"

/* The JDK starts a chunk exactly where the last one ended, to its clock's millisecond. async-profiler's loop does not.
 */
#define JDK_SEAM_NS (2 * NS_PER_MS)
#define PROFILER_SEAM_NS (1000 * NS_PER_MS)
#define MAX_RACES 8

/* One chunk, as it is now. */
struct chunk_place {
    const char *path; /* Of its file, or its URL without credentials. */
    const struct byte_source *source;
    struct jfr_header header;
    int64_t shift_ns; /* Added to its times. */
    struct bytes jvm; /* The name of its folder in a repository, or empty. */
};

/* One try at a chunk. */
struct attempt {
    struct batch batch;
    struct chunk_feed *chunks;
    struct feed *feed;
    const struct chunk_place *place;
    struct origin origin;
    struct arena arena;
    struct chunk_watermark stored, previous; /* As they were before the chunk was decoded. */
    int64_t following_ns; /* If it comes before all others of its JVM: where the first of them starts. */
    struct chunk_watermark next;
    struct profile own_profile, *profile; /* That one, or one that was decoded ahead. */
    gap_array gaps;
    bool has_hole_before;
    bool lost_race; /* Another process moved the watermark meanwhile. */
};

static struct label chunk_subject(const struct jfr_header *header)
{
    struct label subject;

    snprintf(subject.text, sizeof subject.text, "chunk %" PRId64 "/%" PRId64, header->start_ns, header->start_ticks);
    return subject;
}

static int64_t shifted_ms(const struct chunk_place *place, int64_t time_ns)
{
    return add_saturating(time_ns, place->shift_ns) / NS_PER_MS;
}

static int64_t chunk_start_ms(const struct chunk_place *place)
{
    return shifted_ms(place, place->header.start_ns);
}

static void chunk_feed_drop_reader(struct chunk_feed *chunks)
{
    jfr_chunk_close(chunks->reader);
    chunks->reader = NULL;
}

static void keep_carry(struct chunk_feed *chunks, const struct chunk_watermark *mark)
{
    free(chunks->carry);
    chunks->carry = mark && !mark->from_jdk ? strdup(mark->carry) : NULL;
}

static void chunk_feed_release(struct chunk_feed *chunks)
{
    chunk_feed_drop_reader(chunks);
    keep_carry(chunks, NULL);
}

static struct chunk_watermark find_mark(struct store *store, const struct feed *feed, const struct jfr_header *header,
                                        struct arena *arena)
{
    return store_find_chunk(store, feed->origin.service, header->start_ns, header->start_ticks, arena);
}

static bool look_up(struct store *store, void *context, struct error *err)
{
    struct attempt *attempt = context;
    const struct jfr_header *header = &attempt->place->header;

    attempt->stored = find_mark(store, attempt->feed, header, &attempt->arena);
    if (!attempt->stored.bytes)
        attempt->previous = store_find_previous_chunk(store, attempt->feed->origin.service, header->start_ns,
                                                      header->start_ticks, header->ticks_per_second, &attempt->arena);
    if (!attempt->stored.bytes && !attempt->previous.bytes)
        attempt->following_ns = store_find_next_chunk_ns(store, attempt->feed->origin.service, header->start_ns,
                                                         header->start_ticks, header->ticks_per_second);
    return arena_check(&attempt->arena, err);
}

/* A chunk in the middle of a gap splits it: all up to the chunk's end is withdrawn, and the hole before it is added. */
static int64_t filled_from_ns(const struct attempt *attempt)
{
    if (attempt->has_hole_before)
        return attempt->previous.end_ns;
    return attempt->stored.bytes ? attempt->stored.end_ns : attempt->place->header.start_ns;
}

static bool move_watermark(struct store *store, struct batch *batch, struct error *err)
{
    struct attempt *attempt = (struct attempt *)batch;
    const struct chunk_place *place = attempt->place;
    const char *service = attempt->feed->origin.service;
    struct label subject = chunk_subject(&place->header);

    attempt->lost_race =
        find_mark(store, attempt->feed, &place->header, &attempt->arena).bytes != attempt->stored.bytes;
    if (attempt->lost_race) {
        batch->profile = NULL;
        return true;
    }
    store_put_chunk(store, service, &attempt->next);
    store_withdraw_gap(store, service, GAP_UNFINISHED_CHUNK, subject.text);
    store_withdraw_gap(store, service, GAP_UNFINISHED_CHUNK, place->path);
    store_withdraw_gap(store, service, GAP_BAD_INPUT, subject.text);
    store_fill_missed_chunk(store, service, shifted_ms(place, filled_from_ns(attempt)),
                            shifted_ms(place, attempt->next.end_ns));
    for (size_t i = 0; i < attempt->gaps.count; i++)
        store_add_gap(store, &attempt->gaps.items[i]);
    return arena_check(&attempt->arena, err);
}

/* These gaps go with the watermark and not into the journal: if the commit fails, the next read finds them again. */
static void add_gap(struct attempt *attempt, int64_t start_ns, int64_t end_ns, struct gap gap)
{
    gap.start_ms = shifted_ms(attempt->place, start_ns);
    gap.end_ms = shifted_ms(attempt->place, end_ns);
    gap.service = attempt->feed->origin.service;
    gap.instance = attempt->origin.instance;
    gap.detail = arena_printf(&attempt->arena, "%s: offset %" PRIu64 ": %s", attempt->place->path,
                              attempt->place->header.offset, gap.detail);
    array_add(&attempt->arena, &attempt->gaps, gap);
}

static int64_t hole_before_ns(const struct attempt *attempt)
{
    return add_saturating(attempt->place->header.start_ns, -attempt->previous.end_ns);
}

static void add_hole(struct attempt *attempt, int64_t start_ns, int64_t end_ns, const char *side)
{
    const char *detail = arena_printf(
        &attempt->arena,
        "no chunk covers the %s %s this one: it was removed before it was read, or nothing was being recorded",
        duration_label(add_saturating(end_ns, -start_ns) / NS_PER_MS).text, side);

    add_gap(attempt, start_ns, end_ns, (struct gap){.reason = GAP_MISSED_CHUNK, .count = 1, .detail = detail});
}

static void note_missed_chunks(struct attempt *attempt)
{
    const struct chunk_watermark *previous = &attempt->previous, *next = &attempt->next;
    /* Other profilers count ticks from boot, so only a file that a target watches ties their chunks together. */
    bool is_same_recording =
        next->from_jdk || (next->source && previous->source && strcmp(previous->path, next->path) == 0);

    attempt->has_hole_before = previous->bytes && previous->from_jdk == next->from_jdk && is_same_recording &&
                               attempt->chunks->refused_end_ns != next->start_ns &&
                               hole_before_ns(attempt) > (next->from_jdk ? JDK_SEAM_NS : PROFILER_SEAM_NS);
    if (attempt->has_hole_before)
        add_hole(attempt, previous->end_ns, next->start_ns, "before");
    if (next->from_jdk && attempt->following_ns && attempt->following_ns > add_saturating(next->end_ns, JDK_SEAM_NS))
        add_hole(attempt, next->end_ns, attempt->following_ns, "after");
}

static void note_losses(struct attempt *attempt, const struct jfr_result *result)
{
    const struct {
        int64_t count;
        const char *reason, *event, *what;
    } losses[] = {
        {result->incomplete_events, GAP_UNDEFINED_REFERENCE, NULL,
         "events that count under a placeholder, as the chunk does not define their stack, method or thread"},
        {result->lost_samples, GAP_PRODUCER_LOSS, EVENT_CPU, "CPU time samples that the JVM says it lost"},
        {result->lost_bytes, GAP_PRODUCER_LOSS, NULL, "bytes of events that the JVM says it dropped"},
    };

    for (size_t i = 0; i < COUNT_OF(losses); i++)
        if (losses[i].count)
            add_gap(
                attempt, attempt->next.start_ns, attempt->next.end_ns,
                (struct gap){.event = losses[i].event,
                             .reason = losses[i].reason,
                             .count = losses[i].count,
                             .slack_ms = HOUR_MS,
                             .detail = arena_printf(&attempt->arena, "%s: %" PRId64, losses[i].what, losses[i].count)});
    note_missed_chunks(attempt);
}

static void log_outcome(const struct attempt *attempt, const struct jfr_result *result)
{
    for (size_t i = 0; i < attempt->gaps.count; i++) {
        const struct gap *gap = &attempt->gaps.items[i];
        /* Healthy JVMs leave a few references undefined at most rotations. A daemon would say so for ever. */
        if (attempt->feed->kind == FEED_IMPORT || strcmp(gap->reason, GAP_UNDEFINED_REFERENCE) != 0)
            log_warning("%s", gap->detail);
    }
    if (result->capped_threads)
        log_info("%s: left out %s that %" PRId64 " thread%s had allocated before the recording began",
                 attempt->place->path, unit_label((double)result->capped_bytes, UNIT_BYTES, "auto").text,
                 result->capped_threads, result->capped_threads == 1 ? "" : "s");
}

static bool open_reader(struct attempt *attempt, const struct jfr_read *read, struct error *err)
{
    struct chunk_feed *chunks = attempt->chunks;
    const char *carry = attempt->stored.bytes                                               ? attempt->stored.carry
                        : attempt->previous.bytes && hole_before_ns(attempt) <= JDK_SEAM_NS ? attempt->previous.carry
                                                                                            : chunks->carry;
    struct prepared_chunk *prepared = attempt->stored.bytes ? NULL : chunk_prefetch_find(chunks->ahead, read);

    if (prepared) {
        chunks->reader = prepared->reader;
        prepared->reader = NULL;
        attempt->profile = &prepared->profile;
        attempt->profile->origin = attempt->origin;
        jfr_chunk_inherit(chunks->reader, carry);
        return true;
    }
    chunks->reader = jfr_chunk_open(&attempt->feed->options, carry, attempt->feed->pipeline->job_bytes, err);
    return chunks->reader &&
           (!attempt->stored.bytes || jfr_chunk_skip(chunks->reader, read, attempt->stored.bytes, err));
}

/* A file that is rewritten in place can give the start of one chunk and the rest of another. */
static bool check_still_there(const struct chunk_place *place, struct error *err)
{
    struct jfr_header now;
    struct error ignored;

    return (jfr_header_read(place->source, place->header.offset, &now, &ignored) &&
            jfr_header_same_chunk(&now, &place->header)) ||
           error_set(err, ERROR_SYSTEM, "the file was replaced while it was read");
}

static bool store_new_bytes(struct attempt *attempt, struct error *err)
{
    const struct jfr_header *header = &attempt->place->header;
    struct chunk_feed *chunks = attempt->chunks;
    struct jfr_result result;
    struct jfr_read read = {
        .source = attempt->place->source,
        .header = header,
        .start_ns = add_saturating(header->start_ns, attempt->place->shift_ns),
        .known_duration_ns = attempt->stored.bytes ? attempt->stored.end_ns - header->start_ns : 0,
    };

    attempt->profile = &attempt->own_profile;
    bool decoded = profile_init(attempt->profile, &attempt->arena, &attempt->origin, err) &&
                   (chunks->reader || open_reader(attempt, &read, err)) &&
                   jfr_chunk_read(chunks->reader, &read, attempt->profile, &result, err);
    if (!check_still_there(attempt->place, err) || !decoded)
        return false;

    attempt->next = (struct chunk_watermark){
        .start_ns = header->start_ns,
        .start_ticks = header->start_ticks,
        .end_ns = add_saturating(header->start_ns, header->duration_ns),
        .bytes = header->size,
        .hash = jfr_chunk_hash(chunks->reader),
        .finished = header->state == JFR_FINISHED,
        .from_jdk = jfr_chunk_is_from_jdk(chunks->reader),
        .carry = jfr_chunk_carry(chunks->reader, &attempt->arena),
        .source = attempt->feed->health.source,
        .path = path_to_remember(attempt->place->path, &attempt->arena),
        .offset = header->offset,
        .last_window_ms = MAX(attempt->stored.last_window_ms, chunk_start_ms(attempt->place)),
    };
    for (size_t i = 0; i < attempt->profile->windows.count; i++)
        attempt->next.last_window_ms = MAX(attempt->next.last_window_ms, attempt->profile->windows.items[i].end_ms);
    note_losses(attempt, &result);
    attempt->batch = (struct batch){.profile = attempt->profile, .prepare = move_watermark};
    if (!feed_commit(attempt->feed, &attempt->batch, err))
        return false;
    if (!attempt->lost_race) {
        attempt->feed->read_bytes += header->size - attempt->stored.bytes;
        log_outcome(attempt, &result);
        keep_carry(chunks, &attempt->next);
    }
    return true;
}

enum copy { COPY_HAS_NEWS, COPY_IS_KNOWN, COPY_DIFFERS };

static bool compare_with_stored(struct attempt *attempt, enum copy *copy, struct error *err)
{
    const struct jfr_header *header = &attempt->place->header;
    const struct chunk_watermark *stored = &attempt->stored;
    struct chunk_feed *chunks = attempt->chunks;
    bool finished = header->state == JFR_FINISHED;
    uint64_t hash = stored->hash;

    if (chunks->reader &&
        (jfr_chunk_consumed(chunks->reader) != stored->bytes || jfr_chunk_hash(chunks->reader) != stored->hash))
        chunk_feed_drop_reader(chunks);
    if (stored->bytes && header->size >= stored->bytes && !chunks->reader &&
        !jfr_hash_prefix(attempt->place->source, header, stored->bytes, &hash, err))
        return false;

    if (hash != stored->hash || (finished && header->size < stored->bytes) ||
        (stored->finished && header->size > stored->bytes))
        *copy = COPY_DIFFERS;
    else
        *copy = header->size > stored->bytes || (finished && !stored->finished) ? COPY_HAS_NEWS : COPY_IS_KNOWN;
    return *copy != COPY_DIFFERS || check_still_there(attempt->place, err);
}

static bool note_new_place(struct store *store, void *context, struct error *err)
{
    struct attempt *attempt = context;
    struct chunk_watermark mark = find_mark(store, attempt->feed, &attempt->place->header, &attempt->arena);

    mark.path = path_to_remember(attempt->place->path, &attempt->arena);
    mark.offset = attempt->place->header.offset;
    if (mark.bytes)
        store_put_chunk(store, attempt->feed->origin.service, &mark);
    return arena_check(&attempt->arena, err);
}

/* A watermark lasts as long as the file that it names, so it follows one that is renamed. */
static bool has_moved(const struct attempt *attempt)
{
    return *attempt->stored.path == '/' && access(attempt->stored.path, F_OK) != 0 &&
           access(attempt->place->path, F_OK) == 0;
}

static bool try_chunk(struct attempt *attempt, struct error *err)
{
    const struct chunk_place *place = attempt->place;
    enum copy copy;

    if (!writer_run(&attempt->feed->pipeline->writer, look_up, attempt, err) ||
        !compare_with_stored(attempt, &copy, err))
        return false;
    if (copy == COPY_HAS_NEWS)
        return store_new_bytes(attempt, err);
    keep_carry(attempt->chunks, &attempt->stored);
    if (copy == COPY_DIFFERS)
        health_buffer_add_gap(
            &attempt->feed->health,
            (struct gap){.start_ms = chunk_start_ms(place),
                         .end_ms = chunk_start_ms(place) + place->header.duration_ns / NS_PER_MS,
                         .reason = GAP_CHANGED_CHUNK,
                         .count = 1,
                         .subject = chunk_subject(&place->header).text,
                         .detail = arena_printf(&attempt->arena,
                                                "%s: offset %" PRIu64 ": skipped a chunk that was read "
                                                "before with other bytes, as `jfr scrub` leaves them",
                                                place->path, place->header.offset)});
    return !has_moved(attempt) || writer_run(&attempt->feed->pipeline->writer, note_new_place, attempt, err);
}

/* `place` is finished or open. A reader in `chunks` must belong to it. On failure nothing is stored; an ERROR_INPUT
 * means that the chunk is malformed. */
static bool chunk_feed_add(struct chunk_feed *chunks, struct feed *feed, const struct chunk_place *place,
                           struct error *err)
{
    for (int race = 0; race < MAX_RACES; race++) {
        struct attempt attempt = {
            .chunks = chunks, .feed = feed, .place = place, .arena.limit_bytes = feed->pipeline->job_bytes};

        attempt.origin = feed->origin;
        if (feed->tells_jvms_apart && place->jvm.size)
            attempt.origin.instance =
                arena_printf(&attempt.arena, "%s/%.*s", feed->origin.instance, (int)place->jvm.size, place->jvm.data);
        bool ok = try_chunk(&attempt, err);
        arena_release(&attempt.arena);
        if (!ok || attempt.lost_race || place->header.state == JFR_FINISHED || memory_is_tight())
            chunk_feed_drop_reader(chunks);
        if (!ok && error_is_about_input(err))
            chunks->refused_end_ns = add_saturating(place->header.start_ns, place->header.duration_ns);
        if (!ok || !attempt.lost_race)
            return ok;
    }
    return error_set(err, ERROR_SYSTEM, "another process keeps storing the same chunk");
}

struct loss {
    struct batch batch;
    const struct jfr_header *header;
    uint64_t known_bytes;
    struct gap gap;
};

static bool record_loss(struct store *store, struct batch *batch, struct error *err)
{
    struct loss *loss = (struct loss *)batch;
    struct arena arena = {0};
    struct chunk_watermark mark = find_mark(store, batch->feed, loss->header, &arena);

    if (!mark.finished && mark.bytes <= loss->known_bytes)
        health_buffer_add_gap(&batch->feed->health, loss->gap);
    arena_release(&arena);
    return true;
}

bool chunk_abandon(struct feed *feed, const struct jfr_header *header, uint64_t known_bytes, struct gap gap,
                   struct error *err)
{
    struct label subject = chunk_subject(header);
    struct loss loss = {{.prepare = record_loss}, header, known_bytes, gap};

    loss.gap.reason = GAP_UNFINISHED_CHUNK;
    loss.gap.count = 1;
    loss.gap.subject = gap.subject ? gap.subject : subject.text;
    return feed_commit(feed, &loss.batch, err);
}

#define END_HASH_BYTES (4 * KIB)

void recording_release(struct recording *recording)
{
    chunk_feed_release(&recording->chunks);
    *recording = (struct recording){0};
}

static bool has_plausible_start(const struct jfr_header *header)
{
    return time_is_plausible(header->start_ns / NS_PER_MS, time_now_ms());
}

uint64_t recording_tail_bytes(const struct recording *recording)
{
    const struct jfr_header *tail = &recording->tail;

    return tail->is_torn ? UINT64_MAX : tail->metadata_offset ? tail->size : 0;
}

bool recording_abandon(struct recording *recording, struct feed *feed, const char *path, struct error *err)
{
    const struct jfr_header *tail = &recording->tail;
    bool is_open = tail->state == JFR_OPEN;
    char detail[sizeof err->message];

    chunk_feed_drop_reader(&recording->chunks);
    if (!recording->has_tail)
        return true;
    snprintf(detail, sizeof detail, "%s: offset %" PRIu64 ": %s%s", path, tail->offset,
             is_open ? "the chunk is unfinished; it was read up to its last flush" : "the last chunk was not read: ",
             is_open ? "" : tail->pending_cause);

    struct gap gap = {.start_ms = recording->tail_modified_ms, .end_ms = recording->tail_modified_ms, .detail = detail};
    if (has_plausible_start(tail)) {
        int64_t start_ms = tail->start_ns / NS_PER_MS, end_ms = start_ms + tail->duration_ns / NS_PER_MS;
        gap.start_ms = is_open ? end_ms : start_ms;
        /* Only a chunk that never got a duration needs the file's time, which a copy does not keep. */
        gap.end_ms = tail->duration_ns ? end_ms : MAX(start_ms, MIN(gap.end_ms, start_ms + HOUR_MS));
    } else if (!is_open) {
        gap.subject = path;
    }
    if (!chunk_abandon(feed, tail, recording_tail_bytes(recording), gap, err))
        return false;
    recording->has_tail = false;
    return true;
}

/* Of the last bytes that were read. If they are still there, so is what came before, short of a forgery. */
static uint64_t hash_end(const struct byte_source *source, const struct jfr_header *header)
{
    uint8_t end[END_HASH_BYTES];
    size_t size = MIN(header->size - JFR_HEADER_BYTES, sizeof end);
    struct error ignored;

    return source->read(source, header->offset + header->size - size, end, size, &ignored) ? XXH3_64bits(end, size) : 0;
}

static bool is_still_there(const struct byte_source *source, const struct jfr_header *known, struct jfr_header *now)
{
    struct error ignored;

    return known->offset < source->size && jfr_header_read(source, known->offset, now, &ignored) &&
           (jfr_header_same_chunk(now, known) || (known->state == JFR_PENDING && !has_plausible_start(known)));
}

bool recording_resume(struct recording *recording, struct feed *feed, const struct recording_view *view,
                      struct error *err)
{
    struct jfr_header now;
    bool keeps_start = !recording->offset || (is_still_there(view->source, &recording->last_done, &now) &&
                                              now.size == recording->last_done.size && now.state != JFR_PENDING);
    bool keeps_tail = !recording->has_tail || is_still_there(view->source, &recording->tail, &now);

    if (keeps_start && keeps_tail) {
        if (recording->chunks.reader && hash_end(view->source, &recording->tail) != recording->tail_end_hash)
            chunk_feed_drop_reader(&recording->chunks);
        if (!recording->offset && !recording->has_tail) /* Whatever was refused gets another look. */
            recording->has_refused = false;
    } else {
        if (!recording_abandon(recording, feed, view->path, err))
            return false;
        recording_release(recording);
    }
    recording->state = RECORDING_HAS_MORE;
    return true;
}

static void refuse(struct recording *recording, struct feed *feed, const char *path, struct gap gap,
                   struct error *cause)
{
    error_wrap(cause, "%s", path);
    gap.reason = GAP_BAD_INPUT;
    gap.count = 1;
    gap.detail = cause->message;
    health_buffer_add_gap(&feed->health, gap);
    if (!recording->has_refused)
        recording->refusal = *cause;
    recording->has_refused = true;
}

static int64_t shift_for(const struct recording_view *view, const struct jfr_header *header)
{
    int64_t now_ms = time_now_ms();

    if (time_is_plausible(add_saturating(header->start_ns, view->shift_ns) / NS_PER_MS, now_ms))
        return view->shift_ns;
    int64_t end_ms = time_is_plausible(view->modified_ms, now_ms) ? view->modified_ms : now_ms;
    return clamp_to_int64((int128_t)end_ms * NS_PER_MS - header->duration_ns - header->start_ns);
}

static bool take_chunk(struct recording *recording, struct feed *feed, const struct recording_view *view,
                       const struct jfr_header *header, struct error *err)
{
    struct chunk_place place = {view->path, view->source, *header, shift_for(view, header), view->jvm};
    bool is_unchanged = recording->has_tail && recording->tail.state == header->state &&
                        recording->tail.size == header->size &&
                        hash_end(view->source, header) == recording->tail_end_hash;

    /* An open chunk that was refused would be decoded from its start at every poll, only to fail again. */
    if (header->state == JFR_OPEN && (is_unchanged || recording->tail_is_refused))
        return true;
    if (chunk_feed_add(&recording->chunks, feed, &place, err)) {
        recording->chunks_read++;
        return true;
    }
    if (!error_is_about_input(err))
        return false;
    refuse(recording, feed, view->path,
           (struct gap){.start_ms = chunk_start_ms(&place),
                        .end_ms = chunk_start_ms(&place) + header->duration_ns / NS_PER_MS,
                        .subject = chunk_subject(header).text},
           err);
    recording->tail_is_refused = true;
    return true;
}

static void set_tail(struct recording *recording, const struct recording_view *view, const struct jfr_header *header)
{
    /* A chunk that was open can look pending for a moment, as when it grew after the file's size was taken. */
    bool was_open = recording->has_tail && recording->tail.state == JFR_OPEN;

    if (header->state == JFR_OPEN || !was_open)
        recording->tail = *header;
    if (header->state == JFR_OPEN)
        recording->tail_end_hash = hash_end(view->source, header);
    recording->has_tail = true;
    recording->tail_modified_ms = view->modified_ms;
    recording->state = recording->tail.state == JFR_OPEN ? RECORDING_OPEN : RECORDING_PENDING;
}

bool recording_read_chunk(struct recording *recording, struct feed *feed, const struct recording_view *view,
                          struct error *err)
{
    struct jfr_header header;

    if (recording->offset >= view->source->size) {
        recording->state = RECORDING_COMPLETE;
        return true;
    }
    if (!jfr_header_read(view->source, recording->offset, &header, err)) {
        if (!error_is_about_input(err))
            return error_wrap(err, "%s", view->path);
        refuse(recording, feed, view->path,
               (struct gap){.start_ms = view->modified_ms, .end_ms = view->modified_ms, .subject = view->path}, err);
        recording->state = RECORDING_COMPLETE;
        return true;
    }
    if (header.state != JFR_PENDING && !take_chunk(recording, feed, view, &header, err))
        return error_wrap(err, "%s", view->path);
    if (header.state != JFR_FINISHED) {
        set_tail(recording, view, &header);
        /* Past an open chunk lie bytes that are not published yet, unless someone has joined two files. */
        if (header.state == JFR_PENDING || !jfr_header_is_at(view->source, header.offset + header.size))
            return true;
        if (!recording_abandon(recording, feed, view->path, err))
            return false;
    }
    recording->last_done = header;
    recording->offset += header.size;
    recording->has_tail = recording->tail_is_refused = false;
    recording->state = RECORDING_HAS_MORE;
    return true;
}

int64_t recording_end_ns(const struct byte_source *source)
{
    struct jfr_header header;
    struct error ignored;
    int64_t end_ns = 0;

    for (uint64_t offset = 0; offset < source->size; offset += header.size) {
        if (!jfr_header_read(source, offset, &header, &ignored) || header.state == JFR_PENDING)
            break;
        end_ns = MAX(end_ns, add_saturating(header.start_ns, header.duration_ns));
    }
    return end_ns;
}

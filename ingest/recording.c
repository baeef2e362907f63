/* ingest/recording.c: walks through a JFR file, and hands each chunk to ingest/chunk.c, which stores what is new in it.
 *
 * Between reads it remembers the last finished chunk and the unfinished one after it. If either is no longer in its
 * place, the file was truncated or replaced, and the walk starts again. Malformed input becomes a gap, and so does the
 * end of a chunk that will never be finished. */
#include "ingest/recording.h"

#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

#include "core/threads.h"

/* This many bytes at the end of an open chunk are hashed, to notice cheaply that the file was rewritten. */
#define END_HASH_BYTES (4 * KIB)

/* Chunks that will never be finished */

/* The header of a pending chunk can hold zeros or garbage. A plausible start shows that its writer has filled it in. */
static bool has_plausible_start(const struct jfr_header *header)
{
    return time_is_plausible(header->start_ns / NS_PER_MS, time_now_ms());
}

uint64_t recording_unfinished_bytes(const struct recording *recording)
{
    const struct jfr_header *unfinished = &recording->unfinished;

    if (unfinished->is_torn)
        return UINT64_MAX;
    return unfinished->metadata_offset ? unfinished->size : 0; /* Until there is metadata, the size means nothing. */
}

bool recording_abandon(struct recording *recording, struct feed *feed, const char *path, struct error *err)
{
    const struct jfr_header *unfinished = &recording->unfinished;
    bool is_open = unfinished->state == JFR_OPEN;
    char detail[sizeof err->message];

    decoder_state_close_reader(&recording->decoder);
    if (!recording->has_unfinished)
        return true;
    snprintf(detail, sizeof detail, "%s: offset %" PRIu64 ": %s%s", path, unfinished->offset,
             is_open ? "the chunk is unfinished; it was read up to its last flush" : "the last chunk was not read: ",
             is_open ? "" : unfinished->pending_cause);

    struct gap gap = {
        .start_ms = recording->unfinished_modified_ms, .end_ms = recording->unfinished_modified_ms, .detail = detail};
    if (has_plausible_start(unfinished)) {
        int64_t start_ms = unfinished->start_ns / NS_PER_MS, end_ms = start_ms + unfinished->duration_ns / NS_PER_MS;
        /* An open chunk is stored up to its last flush. Of a pending one, nothing is. */
        gap.start_ms = is_open ? end_ms : start_ms;
        /* Only a chunk that never got a duration needs the file's time. A copy of the file has a later one, so the gap
         * is limited to an hour, which is async-profiler's default length for a chunk. */
        gap.end_ms = unfinished->duration_ns ? end_ms : MAX(start_ms, MIN(gap.end_ms, start_ms + HOUR_MS));
    } else if (!is_open) {
        gap.subject = path; /* The chunk has no identity yet. */
    }
    if (!chunk_abandon(feed, unfinished, recording_unfinished_bytes(recording), gap, err))
        return false;
    recording->has_unfinished = false;
    return true;
}

/* Following a file as it changes */

/* Hashes the last bytes of a chunk. If they have not changed, the bytes before them are taken to be the same too. */
static uint64_t hash_end(const struct byte_source *source, const struct jfr_header *header)
{
    uint8_t end[END_HASH_BYTES];
    size_t size = MIN(header->size - JFR_HEADER_BYTES, sizeof end);
    struct error ignored;

    return source->read(source, header->offset + header->size - size, end, size, &ignored) ? XXH3_64bits(end, size) : 0;
}

/* Sets `is_there` to whether the chunk of `known` is still at its offset. Any chunk matches a pending one that had no
 * identity yet, and one that `is_done` must still have its size. The call fails if the file cannot be read, which says
 * nothing about what is in it. */
static bool find_again(const struct recording_view *view, const struct jfr_header *known, bool is_done, bool *is_there,
                       struct error *err)
{
    struct jfr_header now;

    *is_there = false;
    if (known->offset >= view->source->size)
        return true;
    if (!jfr_header_read(view->source, known->offset, &now, err))
        return error_is_about_input(err) || error_wrap(err, "%s", view->path);
    *is_there = jfr_header_same_chunk(&now, known) || (known->state == JFR_PENDING && !has_plausible_start(known));
    if (is_done)
        *is_there &= now.size == known->size && now.state != JFR_PENDING;
    return true;
}

/* A file can be truncated between two parts of a chunk. The chunk's constants would then be kept for nothing. */
static void drop_reader_of_lost_parts(struct recording *recording, const struct recording_view *view)
{
    struct jfr_header now;
    struct error ignored;

    if (decoder_state_has_more_parts(&recording->decoder) &&
        (recording->offset >= view->source->size || !jfr_header_read(view->source, recording->offset, &now, &ignored) ||
         now.state == JFR_PENDING))
        decoder_state_close_reader(&recording->decoder);
}

bool recording_resume(struct recording *recording, struct feed *feed, const struct recording_view *view,
                      struct error *err)
{
    bool keeps_start = true, keeps_unfinished = true;

    ASSERT_MAY_BLOCK();
    if ((recording->offset && !find_again(view, &recording->last_done, true, &keeps_start, err)) ||
        (recording->has_unfinished && !find_again(view, &recording->unfinished, false, &keeps_unfinished, err)))
        return false;
    if (keeps_start && keeps_unfinished) {
        if (recording->decoder.reader && recording->has_unfinished &&
            hash_end(view->source, &recording->unfinished) != recording->unfinished_end_hash)
            decoder_state_close_reader(&recording->decoder);
        drop_reader_of_lost_parts(recording, view);
        if (!recording->offset && !recording->has_unfinished) /* A refused first header is read again. */
            recording->has_refused = false;
    } else { /* The file was truncated or replaced. The watermarks make it safe to start again. */
        if (!recording_abandon(recording, feed, view->path, err))
            return false;
        recording_release(recording);
    }
    recording->state = RECORDING_HAS_MORE;
    return true;
}

/* Reading the next chunk of a file */

/* Records malformed input as a gap. `gap` needs only its times and its subject. `cause` gets the path as its prefix. */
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

/* A chunk from a host with a wrong clock is moved so that it ends when the file was modified, or now if that time is
 * implausible too. */
static int64_t shift_for(const struct recording_view *view, const struct jfr_header *header)
{
    int64_t now_ms = time_now_ms();

    if (time_is_plausible(add_saturating(header->start_ns, view->shift_ns) / NS_PER_MS, now_ms))
        return view->shift_ns;
    int64_t end_ms = time_is_plausible(view->modified_ms, now_ms) ? view->modified_ms : now_ms;
    return clamp_to_int64((int128_t)end_ms * NS_PER_MS - header->duration_ns - header->start_ns);
}

/* A malformed chunk becomes a gap, and is no failure. */
static bool store_or_refuse(struct recording *recording, struct feed *feed, const struct recording_view *view,
                            const struct jfr_header *header, struct error *err)
{
    struct chunk_copy chunk = {.path = view->path,
                               .source = view->source,
                               .header = *header,
                               .shift_ns = shift_for(view, header),
                               .jvm = view->jvm};
    bool is_unchanged = recording->has_unfinished && recording->unfinished.state == header->state &&
                        recording->unfinished.size == header->size &&
                        hash_end(view->source, header) == recording->unfinished_end_hash;

    /* An open chunk that was refused would be decoded from its start at every poll, only to fail again. */
    if (header->state == JFR_OPEN && (is_unchanged || recording->unfinished_is_refused) &&
        !decoder_state_has_more_parts(&recording->decoder))
        return true;
    if (chunk_store(&recording->decoder, feed, &chunk, err)) {
        recording->chunks_read += !decoder_state_has_more_parts(&recording->decoder);
        return true;
    }
    if (!error_is_about_input(err))
        return false;
    struct label subject = chunk_subject(header);
    refuse(recording, feed, view->path, chunk_gap(&chunk, &subject), err);
    recording->unfinished_is_refused = true;
    return true;
}

static void remember_unfinished(struct recording *recording, const struct recording_view *view,
                                const struct jfr_header *header)
{
    /* A chunk that was open can look pending for a moment, as when it grew after the file's size was taken. */
    bool was_open = recording->has_unfinished && recording->unfinished.state == JFR_OPEN;

    if (header->state == JFR_OPEN || !was_open)
        recording->unfinished = *header;
    if (header->state == JFR_OPEN)
        recording->unfinished_end_hash = hash_end(view->source, header);
    recording->has_unfinished = true;
    recording->unfinished_modified_ms = view->modified_ms;
    recording->state = recording->unfinished.state == JFR_OPEN ? RECORDING_OPEN : RECORDING_PENDING;
}

bool recording_read_chunk(struct recording *recording, struct feed *feed, const struct recording_view *view,
                          struct error *err)
{
    struct jfr_header header;

    ASSERT_MAY_BLOCK();
    assert(recording->state == RECORDING_HAS_MORE);
    if (recording->offset >= view->source->size) {
        recording->state = RECORDING_COMPLETE;
        return true;
    }
    if (!jfr_header_read(view->source, recording->offset, &header, err)) {
        if (!error_is_about_input(err))
            return error_wrap(err, "%s", view->path);
        /* Without a valid header the next chunk cannot be found, so the rest of the file is lost. */
        refuse(recording, feed, view->path,
               (struct gap){.start_ms = view->modified_ms, .end_ms = view->modified_ms, .subject = view->path}, err);
        recording->state = RECORDING_COMPLETE;
        return true;
    }
    if (header.state != JFR_PENDING && !store_or_refuse(recording, feed, view, &header, err))
        return error_wrap(err, "%s", view->path);
    if (header.state != JFR_PENDING && decoder_state_has_more_parts(&recording->decoder))
        return true;
    if (header.state != JFR_FINISHED) {
        remember_unfinished(recording, view, &header);
        /* Past an open chunk lie bytes that are not published yet, unless someone has joined two files. */
        if (header.state == JFR_PENDING || !jfr_header_is_at(view->source, header.offset + header.size))
            return true;
        if (!recording_abandon(recording, feed, view->path, err))
            return false;
    }
    recording->last_done = header;
    recording->offset += header.size;
    recording->has_unfinished = recording->unfinished_is_refused = false;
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

void recording_release(struct recording *recording)
{
    decoder_state_release(&recording->decoder);
    *recording = (struct recording){0};
}

#include "ingest/recording.h"

#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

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

/* ingest/ingest.c: decompresses an input, recognizes its format, and sends it one of two ways.
 *
 * A JFR recording can be larger than memory and can still be growing, so it is stored at once, chunk by chunk, by the
 * loop in this file. Anything else is a snapshot, which is decoded whole. All snapshots of one call are decoded before
 * any is stored, because a restart that shows in one of them has reset the counters of the others too. An input of many
 * snapshots goes to ingest/parts.c, which stores them as it reads them. */
#include "ingest/ingest.h"

#include "core/log.h"
#include "core/threads.h"
#include "ingest/parts.h"
#include "ingest/snapshots.h"

/* An import shows its progress through a recording of at least this size. */
#define PROGRESS_FROM_BYTES (32 * MIB)

/* The one loop over the chunks of a recording. A malformed chunk is recorded and skipped, and is no failure here. */
static bool read_chunks(struct feed *feed, struct recording *recording, const struct recording_view *view,
                        int64_t pause_at_ms, struct error *err)
{
    struct chunk_prefetch *prefetch = recording->decoder.prefetch;

    if (!recording_resume(recording, feed, view, err))
        return false;
    /* A tail can stop at any chunk and go on later. An import or a push that did so would claim a false success. */
    while (recording->state == RECORDING_HAS_MORE && !(feed->kind == FEED_TAIL && feed->pipeline->cancelled)) {
        if (feed->kind == FEED_IMPORT && view->source->size >= PROGRESS_FROM_BYTES)
            log_progress("%3d%% of %s", (int)(100 * recording->offset / view->source->size), view->path);
        if (prefetch)
            chunk_prefetch_advance(prefetch, feed, view->source, recording->offset, view->shift_ns);
        if (!recording_read_chunk(recording, feed, view, err))
            return false;
        if (pause_at_ms && time_monotonic_ms() >= pause_at_ms)
            break;
    }
    return true;
}

/* An import's user sees the error at once. The gap is for whoever looks at the database later. */
static void record_bad_file(struct feed *feed, const char *path, int64_t modified_ms, const struct error *cause)
{
    health_buffer_add_gap(&feed->health, (struct gap){.start_ms = modified_ms,
                                                      .end_ms = modified_ms,
                                                      .reason = GAP_BAD_INPUT,
                                                      .count = 1,
                                                      .detail = cause->message,
                                                      .subject = path});
}

/* An imported file will not grow, so what is missing at its end is lost, and becomes a gap. */
static bool end_imported_recording(struct feed *feed, struct recording *recording, const struct recording_view *view,
                                   bool is_cut_short, struct error *err)
{
    if (recording->state == RECORDING_PENDING && !recording->offset) {
        error_set(err, ERROR_INPUT, "%s: offset 0: its only chunk cannot be read: %s", view->path,
                  recording->unfinished.pending_cause);
        record_bad_file(feed, view->path, view->modified_ms, err);
        return false;
    }
    if (is_cut_short && !recording->has_unfinished)
        log_warning("%s: the compressed data is cut short; more chunks may have followed", view->path);
    return recording_abandon(recording, feed, view->path, err);
}

/* Reads a recording that is seen only once: an import's or a push's. It fails if any chunk was refused. */
static bool read_whole_recording(struct feed *feed, const struct recording_view *view, bool is_cut_short,
                                 struct error *err)
{
    struct chunk_prefetch prefetch = {0};
    /* Only a command may start threads of its own. The daemon has its pool. */
    struct recording recording = {.decoder.prefetch = feed->kind == FEED_IMPORT ? &prefetch : NULL};
    bool ok = read_chunks(feed, &recording, view, 0, err);

    if (ok && feed->kind == FEED_IMPORT)
        ok = end_imported_recording(feed, &recording, view, is_cut_short, err);
    if (ok && recording.has_refused) {
        *err = recording.refusal;
        ok = false;
    }
    if (ok && feed->kind == FEED_PUSH && (recording.state == RECORDING_PENDING || is_cut_short))
        ok = error_set(err, ERROR_INPUT, "the recording is cut short, or its last chunk has not ended");
    recording_release(&recording);
    chunk_prefetch_release(&prefetch);
    return ok;
}

static bool discard(struct consumer *consumer, const struct profile *part, struct error *err)
{
    return true;
}

/* --strict refuses a recording as a whole, but chunks are committed one by one. So a dry run comes first. */
static bool try_recording(const struct feed *feed, const struct recording_view *view, struct error *err)
{
    struct pipeline trial = {.consumer = &(struct consumer){discard}, .job_bytes = feed->pipeline->job_bytes};
    struct feed trial_feed;

    writer_open_in_memory(&trial.writer);
    feed_init(&trial_feed, &trial, &feed->origin, &feed->options, NULL);
    log_mute(true);
    bool ok = read_whole_recording(&trial_feed, view, false, err);
    log_mute(false);
    feed_release(&trial_feed);
    writer_close(&trial.writer);
    return ok;
}

/* The messages of its errors start with the recording's name. */
static bool ingest_recording(struct feed *feed, struct input *input, const struct content *content)
{
    struct recording_view view = {input->name, content->source, input->received_ms, .jvm = input->jvm};
    struct error *err = input->err;

    input->states_time = true;
    if (input->admit && !input->admit(input, &feed->origin, "", err))
        return false;
    if (feed->kind == FEED_TAIL) /* To pause in a compressed file would mean to decompress it again. */
        return read_chunks(feed, input->recording, &view, input->is_compressed ? 0 : input->pause_at_ms, err);

    /* A user may move a recording in time. The times that a push states only describe it, and are not needed. */
    if (feed->kind == FEED_IMPORT && input->stated_end_ms)
        view.shift_ns = input->stated_end_ms * NS_PER_MS - recording_end_ns(view.source);
    if (feed->options.strict && !try_recording(feed, &view, err)) {
        if (error_is_about_input(err))
            record_bad_file(feed, input->name, input->received_ms, err);
        return false;
    }
    return read_whole_recording(feed, &view, input->is_cut_short, err);
}

/* Only a file's name is added to the message. For a reply or a push, the caller adds its own context. */
void ingest_refuse(struct feed *feed, struct input *input)
{
    bool is_file = feed->kind == FEED_IMPORT || (feed->kind == FEED_TAIL && !input->must_be_recording);

    if (is_file)
        error_wrap(input->err, "%s", input->name);
    if (feed->kind == FEED_IMPORT && error_is_about_input(input->err))
        record_bad_file(feed, input->name, input->received_ms, input->err);
    input->ok = false;
}

/* Stores a recording or the parts of an input, or leaves a snapshot in `decoded`. */
static void read_input(struct feed *feed, struct input *input)
{
    size_t limit_bytes = feed->pipeline->job_bytes;
    struct content content = {input->source, input->assumed_format, .limit_bytes = limit_bytes};
    bool ok = input->assumed_format || content_open(&content, input->source, limit_bytes, input->err);

    input->is_compressed = content.compression != NULL;
    input->is_cut_short = content.cut_short;
    if (ok && input->must_be_recording && content.format != FORMAT_JFR)
        ok = error_set(input->err, ERROR_INPUT, "offset 0: not a JFR recording");

    bool has_parts = ok && feed->kind != FEED_SCRAPE && input_formats[content.format].split;
    /* A tail has only recordings, and a scrape only snapshots. Each reader refuses what is of the other sort. */
    if (ok && (feed->kind == FEED_TAIL || (feed->kind != FEED_SCRAPE && content.format == FORMAT_JFR)))
        input->ok = ingest_recording(feed, input, &content);
    else if (ok && (has_parts ? parts_store(feed, input, &content) : snapshots_decode(feed, input, &content)))
        input->ok = true;
    else
        ingest_refuse(feed, input);
    content_close(&content);
}

enum ingest_status ingest(struct feed *feed, struct input *inputs, size_t count)
{
    ASSERT_MAY_BLOCK();
    if (!feed->is_waiting_for_symbols) {
        for (size_t i = 0; i < count; i++) {
            assert(!inputs[i].decoded && (feed->kind == FEED_TAIL) == (inputs[i].recording != NULL));
            read_input(feed, &inputs[i]);
        }
        snapshots_detect_restart(feed, inputs, count);
        feed->is_waiting_for_symbols = snapshots_look_up_symbols(feed, inputs, count);
        if (feed->is_waiting_for_symbols)
            return INGEST_WANTS_SYMBOLS;
    }
    feed->is_waiting_for_symbols = false;
    for (size_t i = 0; i < count; i++)
        if (inputs[i].decoded && !snapshots_store(feed, &inputs[i]))
            ingest_refuse(feed, &inputs[i]);
    return INGEST_DONE;
}

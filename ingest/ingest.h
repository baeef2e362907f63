/* ingest/ingest.h: the one way in for profiles. Scrapes, tailed recordings, pushes, imports and reports on files all
 * call ingest(), which alone decides an input's time, whether it is a repeat, and what becomes of its counters.
 *
 * A caller gets the bytes and says what it knows about them. The rules depend on the kind of feed:
 *
 *   Feed     A snapshot's time          It is a repeat if             Its lifetime counters
 *   import   stated, own, or file's     its content is known          become differences, on request
 *   scrape   when the reply came        (it never is)                 become differences
 *   push     stated, own, or now        content, sender, time match   are stored as they are
 *
 * A push that has neither a time nor an id is never a repeat. ingest/kinds.c says which columns are such counters.
 *
 * An OTLP input is many snapshots, each with an origin of its own, and each of them follows those rules by itself.
 *
 * A JFR recording follows the same rules in every feed: its events have their own times, and each chunk has a watermark
 * that says how much of it is stored. The call blocks, and a feed serves one thread at a time. */
#pragma once

#include "decoders/format.h"
#include "ingest/kinds.h"
#include "ingest/pipeline.h"
#include "ingest/recording.h"

/* One file, reply or pushed profile. Members that do not apply are zero. All that it points to is borrowed. */
struct input {
    const struct byte_source *source; /* The bytes may be compressed. */
    const char *name;                 /* This is a path, or a URL without credentials. */
    int64_t received_ms;              /* This is when the reply or the push came, or when the file was modified. */
    struct error *err;                /* It receives the reason if the input fails. */

    /* These say how to decode it. */
    const struct decode_options *options; /* Unless this is NULL, it takes the place of the feed's options. */
    enum format assumed_format;           /* If this is set, the bytes are neither decompressed nor recognized. */
    bool must_be_recording;               /* Anything but a JFR recording is refused. */
    struct claims claims;

    /* These are the times that a user or a sender gives. They override those in the input. */
    int64_t stated_start_ms, stated_end_ms;

    /* These are for a tail, which passes the same recording again and again as it grows. */
    struct recording *recording; /* It remembers how far the previous calls got. */
    struct bytes jvm;            /* This is the name of the JVM's folder in a repository. */
    int64_t pause_at_ms;         /* Unless this is 0, reading pauses once the monotonic clock has reached it. */

    /* These are for a scrape. */
    const char *counters;        /* It names the URL's baseline, or is NULL if the profile has no counters. */
    const char *counters_event;  /* If the baseline cannot be kept, the gap is for this event. */
    int64_t interval_ms;         /* A gauge stands for this long if the time of the previous one is no guide. */
    int64_t default_duration_ms; /* The profile covers this long unless it says otherwise. */
    bool follows_gap;            /* The previous scrape failed, or some were skipped. */

    /* These are for a push. */
    bool is_anonymous;         /* The sender has named no instance, so other processes may push under the same one. */
    const char *session;       /* Some SDKs make up this id when their process starts. */
    const char *id;            /* It is the id that the sender has given this one profile, or NULL. */
    bool has_relative_time;    /* A stated time was counted back from now, so it does not identify the profile. */
    uint64_t description_hash; /* This covers what else the sender says of the profile, and is not stored with it. */

    /* Unless it is NULL, this is asked about each event before anything is stored, and can refuse the input. For a
     * recording, whose events are not known by then, it is asked once about "". */
    bool (*admit)(struct input *input, const struct origin *origin, const char *event, struct error *err);
    /* Unless it is NULL, this is told of each part of an input that is refused, and the input itself still succeeds. */
    void (*refuse_part)(struct input *input, const char *service, size_t profile_count, const struct error *cause);
    size_t max_profiles; /* Unless it is 0, an input with more profiles than this is refused whole. */

    /* ingest() sets these. */
    bool ok;
    bool is_compressed, is_cut_short; /* The second means that the compressed data ends early. */
    bool states_time;                 /* It is a recording, or a snapshot that has a plausible time of its own. */
    size_t accepted_parts;            /* This many of its parts were stored, now or earlier. */
    char warning[512];                /* It says what was left out of a part that was accepted, or is empty. */
    struct decoded_snapshot *decoded; /* It is private, and NULL again once the input is done. */
};

enum ingest_status {
    INGEST_DONE,
    /* A scrape has addresses that a resolver should be asked about. Nothing of it is stored yet, and its bytes are no
     * longer needed. Run target_symbolizer_resolve() meanwhile if there is time, and call ingest() again in any case,
     * with the same inputs. */
    INGEST_WANTS_SYMBOLS,
};

/* Decodes and stores `inputs`, which were taken from one process at one moment. Each succeeds or fails by itself, and
 * says so in `ok`. A snapshot is committed whole or not at all. A recording is committed chunk by chunk, and OTLP
 * a group of parts at a time. */
enum ingest_status ingest(struct feed *feed, struct input *inputs, size_t count);
/* Fails an input whose bytes could not be read, in the way that ingest() fails any other. Its `err` has the reason. */
void ingest_refuse(struct feed *feed, struct input *input);

/* decoders/jfr/chunk.h: decodes one chunk of a JFR recording, all at once or in parts while a JVM is still writing it.
 *
 * A recording is a series of chunks, each with its own types, constants and clock. A reader keeps the constants of its
 * chunk but none of the events, so each read costs only the bytes that are new. The little that one chunk needs from
 * the one before it, such as sampling periods, is passed on as text, called the carry.
 *
 * The calls come in one of two orders, which are asserted:
 *     open, then any number of skip and read
 *     open with no carry, prepare, inherit, read, then any number of skip and read
 * After a call has failed, only jfr_chunk_close() is allowed. A reader serves one thread at a time. */
#pragma once

#include "core/profile.h"
#include "decoders/jfr/header.h"
#include "decoders/options.h"

/* Events are added up in aligned windows of this length, by the time at which they ended. */
#define JFR_WINDOW_MS SECOND_MS
/* The most bytes that a thread's first allocation sample counts for. first_weights.c says why. */
#define JFR_FIRST_WEIGHT_CAP (INT64_C(4) << 20)
/* One read cuts batches of wall-clock samples at the edges of windows at most this often, which is enough for ten
 * minutes of 10,000 sleeping threads. It cuts as often again at the edges of groups of windows. Further batches count
 * whole, where they end. */
#define JFR_MAX_BATCH_SPLITS (INT64_C(8) << 20)

/* Whether a chunk of this size is too large to decode at once, for a reader with that limit. */
static inline bool jfr_is_large(uint64_t bytes, size_t limit_bytes)
{
    return limit_bytes && bytes > limit_bytes / 4;
}

/* What a read found, besides the profile. */
struct jfr_result {
    bool has_events;
    int64_t earliest_ns, latest_ns; /* The first and the last of the counted events ended at these times. */
    struct jfr_count {
        const char *event;
        int64_t samples;
    } * counts; /* There is one for each series. They live in the profile's arena. */
    size_t event_count;

    int64_t incomplete_events;            /* The chunk lacks their stack, method or thread, so a placeholder is used. */
    const char *incomplete_event;         /* All of those count as this event. It is NULL if they count as several. */
    int64_t capped_threads, capped_bytes; /* They say what JFR_FIRST_WEIGHT_CAP has left out. */
    int64_t lost_samples, lost_bytes;     /* The JVM itself reports that it lost these. */
};

/* Says where a chunk is, and where to put it in time. */
struct jfr_read {
    const struct byte_source *source;
    const struct jfr_header *header; /* The chunk is finished or open, never pending. */
    int64_t start_ns;                /* Events are timed as if the chunk began then, between 1970 and 2200. */
    int64_t known_duration_ns;       /* It is the header's duration at the previous read, or 0. */
    /* Datadog's profiler writes a chunk of its own after those of the JDK, for the same time. If the JDK was sampling,
     * that chunk's CPU samples would count the time twice. This is jfr_carry_sampled_until_ns() of the JDK's last chunk
     * in the file, or 0. */
    int64_t jdk_sampled_until_ns;
};

struct jfr_chunk;

/* Borrows `options`. `carry` is what jfr_chunk_carry() gave for this chunk or the one before it, or NULL. `limit_bytes`
 * applies to each of the reader's arenas, and 0 means no limit. Returns NULL if memory runs out. */
struct jfr_chunk *jfr_chunk_open(const struct decode_options *options, const char *carry, size_t limit_bytes,
                                 struct error *err);
void jfr_chunk_close(struct jfr_chunk *chunk); /* Accepts NULL. */

/* Learns the constants and settings of all that the chunk has so far, and moves to the event at byte `until`, counting
 * none. This is how a new reader resumes where an earlier one stopped. The events after `until` are then read in parts,
 * so a skip to where the reader already is prepares it for more events than fit in memory. */
bool jfr_chunk_skip(struct jfr_chunk *chunk, const struct jfr_read *read, uint64_t until, struct error *err);
/* Fills an empty `profile` with the events that this reader has not passed yet, and normalizes it. After a skip it
 * takes only the next part: as many events as fit in a quarter of the reader's limit. */
bool jfr_chunk_read(struct jfr_chunk *chunk, const struct jfr_read *read, struct profile *profile,
                    struct jfr_result *result, struct error *err);
/* Whether events that a skip has seen are still to be read. */
bool jfr_chunk_has_more_parts(const struct jfr_chunk *chunk);
/* Whether `header` is of the reader's chunk, and covers all that the reader has seen. */
bool jfr_chunk_can_continue(const struct jfr_chunk *chunk, const struct jfr_header *header);

/* These return how far into the chunk the reader is, and the hash of the bytes from the end of the header to there. The
 * header is left out because a JVM rewrites it as the chunk grows. */
uint64_t jfr_chunk_consumed(const struct jfr_chunk *chunk);
uint64_t jfr_chunk_hash(const struct jfr_chunk *chunk);
/* Computes the same hash for the bytes up to `until`, without decoding them. */
bool jfr_hash_prefix(const struct byte_source *source, const struct jfr_header *header, uint64_t until, uint64_t *hash,
                     struct error *err);

/* Returns the carry, which lives in `arena`. A read or a skip must come first, as it must for jfr_chunk_jvm(),
 * jfr_chunk_is_from_jdk() and jfr_chunk_type(). */
const char *jfr_chunk_carry(const struct jfr_chunk *chunk, struct arena *arena);
/* Returns text in `arena` that is the same for all chunks of one JVM: its start in Unix milliseconds, a slash and
 * its process id. Returns NULL if the chunk does not state them. The carry has the same text as its member "jvm". */
const char *jfr_chunk_jvm(const struct jfr_chunk *chunk, struct arena *arena);
/* Whether the JDK's own recorder wrote the chunk, and not a profiler such as async-profiler. */
bool jfr_chunk_is_from_jdk(const struct jfr_chunk *chunk);
/* Returns when the chunk that gave this carry ended, if a sampler of the JDK was on in it, and otherwise 0. */
int64_t jfr_carry_sampled_until_ns(const char *carry);

struct jfr_type_summary {
    const char *name;
    int64_t count;                /* The reader has passed this many events of the type. */
    bool is_event;                /* Otherwise it is the type of a constant or a field. */
    bool is_on;                   /* It has events, or was enabled. */
    bool has_stack, omits_stacks; /* The type has a stackTrace field, and the recording has turned that field off. */
    bool gives_metric;
    const char *event; /* It is the event that the type is collected as by default, or NULL. */
};

/* Describes type number `index`, from 0, or returns false past the last. The strings last until the next read. */
bool jfr_chunk_type(const struct jfr_chunk *chunk, size_t index, struct jfr_type_summary *summary);
/* Returns the name of field number `index` among those of that type that can be attributes, or NULL past the last. */
const char *jfr_chunk_field(const struct jfr_chunk *chunk, size_t type_index, size_t index);

/* Does the part of jfr_chunk_read() that does not depend on earlier chunks, so that several chunks can be decoded in
 * parallel. `read->header` and `profile` must stay where they are until jfr_chunk_read() is called with them. */
bool jfr_chunk_prepare(struct jfr_chunk *chunk, const struct jfr_read *read, struct profile *profile,
                       struct error *err);
/* Gives a prepared reader its carry, which may be NULL, once the chunk before it has been read. */
void jfr_chunk_inherit(struct jfr_chunk *chunk, const char *carry);

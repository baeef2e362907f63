/* decoders/jfr/chunk.h: reads one JFR chunk, at once or piece by piece as it grows.
 *
 * A reader keeps the chunk's constants and nothing of its events, so a read costs the new bytes. It serves one thread
 * at a time. After a failed call it is good only for jfr_chunk_close(). */
#pragma once

#include "core/profile.h"
#include "decoders/jfr/header.h"
#include "decoders/options.h"

#define JFR_WINDOW_MS INT64_C(10000)
#define JFR_FIRST_WEIGHT_CAP (INT64_C(4) << 20)

struct jfr_result {
    /* Of the ends of the events that were counted. */
    bool has_events;
    int64_t earliest_ns, latest_ns;
    struct jfr_count {
        const char *event;
        int64_t samples;
    } * counts; /* In the profile's arena. */
    size_t event_count;

    int64_t incomplete_events; /* Counted under a placeholder. */
    int64_t capped_threads, capped_bytes;
    int64_t lost_samples, lost_bytes; /* As the JVM itself reports. */
};

struct jfr_read {
    const struct byte_source *source;
    const struct jfr_header *header; /* Finished or open. */
    int64_t start_ns;                /* When to say that the chunk began: between 1970 and 2200. */
    int64_t known_duration_ns;       /* The header's duration at the previous read, or 0. */
};

struct jfr_chunk;

/* Borrows `options`. `carry` is jfr_chunk_carry() of this chunk or the one before it, or NULL. */
struct jfr_chunk *jfr_chunk_open(const struct decode_options *options, const char *carry, size_t limit_bytes,
                                 struct error *err);
void jfr_chunk_close(struct jfr_chunk *chunk); /* Accepts NULL. */

/* Learns the constants and settings up to byte `until` of the chunk, and counts no event. */
bool jfr_chunk_skip(struct jfr_chunk *chunk, const struct jfr_read *read, uint64_t until, struct error *err);
/* Fills an empty `profile` with the events that this reader has not passed yet, and normalizes it. */
bool jfr_chunk_read(struct jfr_chunk *chunk, const struct jfr_read *read, struct profile *profile,
                    struct jfr_result *result, struct error *err);

/* How far into the chunk the reader is, and the hash of the bytes from the end of the header to there. */
uint64_t jfr_chunk_consumed(const struct jfr_chunk *chunk);
uint64_t jfr_chunk_hash(const struct jfr_chunk *chunk);
/* The same hash, with nothing decoded. */
bool jfr_hash_prefix(const struct byte_source *source, const struct jfr_header *header, uint64_t until, uint64_t *hash,
                     struct error *err);

/* These three need a read or a skip before them. */
const char *jfr_chunk_carry(const struct jfr_chunk *chunk, struct arena *arena);
bool jfr_chunk_is_from_jdk(const struct jfr_chunk *chunk);

struct jfr_type_summary {
    const char *name;
    int64_t count;
    bool has_stack;
    const char *event; /* What it is collected as by default, or NULL. */
};

/* Describes type number `index`, from 0, or is false past the last. The strings last until the next read. */
bool jfr_chunk_type(const struct jfr_chunk *chunk, size_t index, struct jfr_type_summary *summary);

/* For a fresh reader with no carry: does all of jfr_chunk_read() that does not depend on the chunks before, so that
 * several can be decoded at once. Then call jfr_chunk_inherit(), and jfr_chunk_read() with the same header and profile.
 */
bool jfr_chunk_prepare(struct jfr_chunk *chunk, const struct jfr_read *read, struct profile *profile,
                       struct error *err);
void jfr_chunk_inherit(struct jfr_chunk *chunk, const char *carry);

/* ingest/chunk.h: stores the events of one JFR chunk exactly once, however many files hold a copy of it and however
 * often they are read. The calls that take a feed block, and serve one thread at a time. */
#pragma once

#include "core/times.h"
#include "ingest/chunk_prefetch.h"

/* A chunk as one file has it at one moment. Other files may hold longer or shorter copies of the same chunk. */
struct chunk_copy {
    const char *path; /* This is the file's path, or its URL without credentials. */
    const struct byte_source *source;
    struct jfr_header header;
    int64_t shift_ns; /* This is added to the times of its samples and gaps, but not to those in its watermark. */
    struct bytes jvm; /* This is the name of the JVM's folder in a repository, or is empty. */
};

/* What decoding keeps from one read to the next. */
struct decoder_state {
    struct jfr_chunk *reader; /* It has the constants of a chunk that is open or partly stored, or is NULL. */
    /* This is the carry of the previous chunk in the file: the settings that async-profiler writes only in its first
     * chunk. It is NULL if the JDK wrote that chunk. decoders/jfr/chunk.h says more. */
    char *carry;
    int64_t jdk_sampled_until_ns;    /* This is passed on in struct jfr_read, which explains it. */
    int64_t refused_end_ns;          /* The last malformed chunk ended then. Its time has a gap already. */
    struct chunk_prefetch *prefetch; /* This is borrowed, and may be NULL. */
};

/* Frees the reader. The next update opens a new one, which skips to the watermark. */
void decoder_state_close_reader(struct decoder_state *decoder);
/* Frees the reader and the carry. */
void decoder_state_release(struct decoder_state *decoder);

/* Whether the last chunk_store() succeeded with only a part of what was new. */
bool decoder_state_has_more_parts(const struct decoder_state *decoder);

/* Stores what is new in a finished or open chunk. If that is too much for one commit, it stores the next part, and the
 * caller must call again. On failure the call has stored nothing, and an error about the input means that the chunk is
 * malformed. */
bool chunk_store(struct decoder_state *decoder, struct feed *feed, const struct chunk_copy *chunk, struct error *err);
/* Records that the rest of a chunk is lost, unless another copy has supplied it. A later copy withdraws the gap.
 * `gap` needs only its times and its detail. `known_bytes` is how much of the chunk this copy held. */
bool chunk_abandon(struct feed *feed, const struct jfr_header *header, uint64_t known_bytes, struct gap gap,
                   struct error *err);

/* The subject of a gap that is about one chunk. It is the same for every copy, so any of them can withdraw the gap. */
struct label chunk_subject(const struct jfr_header *header);
/* Converts a time of the chunk's own clock to the time that its samples and gaps get. */
int64_t chunk_shifted_ms(const struct chunk_copy *chunk, int64_t time_ns);
/* A gap that covers the whole chunk. Only its times and its subject are set, and it borrows `subject`. */
struct gap chunk_gap(const struct chunk_copy *chunk, const struct label *subject);

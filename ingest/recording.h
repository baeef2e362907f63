/* ingest/recording.h: the way through one JFR file, chunk by chunk, as it grows, shrinks or is rewritten. Calls block.
 * It only saves work: what has been counted is decided by the watermarks. */
#pragma once

#include "core/times.h"
#include "ingest/chunk_prefetch.h"

/* What is kept from one call to the next while a file is read. All zeros is a fresh one. */
struct chunk_feed {
    struct jfr_chunk *reader;     /* Of a chunk that is still open. */
    int64_t refused_end_ns;       /* Of the last chunk that was malformed. That has a gap already. */
    char *carry;                  /* From the previous chunk in the file, unless the JDK wrote that. */
    struct chunk_prefetch *ahead; /* Borrowed. May be NULL. */
};

enum recording_state {
    RECORDING_HAS_MORE,
    RECORDING_COMPLETE, /* Nothing is left to read, unless the file changes. */
    RECORDING_OPEN,     /* Its last chunk has been read as far as it goes. */
    RECORDING_PENDING,  /* Its last chunk cannot be read yet. */
};

/* The file as it is now. */
struct recording_view {
    const char *path; /* Or a URL without credentials. */
    const struct byte_source *source;
    int64_t modified_ms;
    int64_t shift_ns; /* Moves all its times. Without it, a chunk whose time is implausible ends at `modified_ms`. */
    struct bytes jvm; /* As in a chunk_place. */
};

/* All zeros is a fresh one. */
struct recording {
    enum recording_state state;
    size_t chunks_read;
    bool has_refused; /* Some of it was malformed; `refusal` tells of the first such place. */
    struct error refusal;

    uint64_t offset;             /* Of the first chunk that is not done with. */
    struct jfr_header last_done; /* The one before that, if `offset` is not 0. */
    struct jfr_header tail;      /* The one at `offset`, if `has_tail`. */
    bool has_tail, tail_is_refused;
    uint64_t tail_end_hash;
    int64_t tail_modified_ms;
    struct chunk_feed chunks;
};

/* Call this before the steps whenever the file may have changed. It goes back to the start unless it only grew. */
bool recording_resume(struct recording *recording, struct feed *feed, const struct recording_view *view,
                      struct error *err);
/* Takes one chunk, and sets `state`. Malformed input is recorded and passed over. Fails only if it is worth a retry. */
bool recording_read_chunk(struct recording *recording, struct feed *feed, const struct recording_view *view,
                          struct error *err);
/* For a file that will grow no more: records that its unfinished tail, if any, is lost, and frees its memory. */
bool recording_abandon(struct recording *recording, struct feed *feed, const char *path, struct error *err);
/* How long this copy of the unfinished chunk says it is. With a torn header, it may be longer than any other. */
uint64_t recording_tail_bytes(const struct recording *recording);
/* Leaves a fresh one. */
void recording_release(struct recording *recording);

/* When the last chunk that can be read ends, in Unix nanoseconds; 0 if there is none. */
int64_t recording_end_ns(const struct byte_source *source);

/* Records that the rest of a chunk is lost, unless another copy has supplied it. A later copy withdraws the gap.
 * `gap` has the times and the detail; `known_bytes` is how much of the chunk this copy held. */
bool chunk_abandon(struct feed *feed, const struct jfr_header *header, uint64_t known_bytes, struct gap gap,
                   struct error *err);

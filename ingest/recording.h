/* ingest/recording.h: reads one JFR file chunk by chunk, as it grows, shrinks or is rewritten, and stores each of its
 * events exactly once.
 *
 * What has been counted is decided by the watermarks in the database. A struct recording only saves work, so it can be
 * released at any time and the file read again from its start. The calls block, and serve one thread at a time. */
#pragma once

#include "ingest/chunk.h"

enum recording_state {
    RECORDING_HAS_MORE,
    RECORDING_COMPLETE, /* Nothing is left to read, unless the file changes. */
    RECORDING_OPEN,     /* The last chunk has been read as far as its writer has published it. */
    RECORDING_PENDING,  /* The last chunk cannot be read yet. */
};

/* The file as it is at one moment. All that it points to is borrowed. */
struct recording_view {
    const char *path; /* This is a path, or a URL without credentials. */
    const struct byte_source *source;
    int64_t modified_ms; /* A chunk whose time is implausible is moved so that it ends at this time. */
    int64_t shift_ns;    /* This is added to all times in the file. */
    struct bytes jvm;    /* This is the name of the JVM's folder in a repository, or is empty. */
};

/* How far a file has been read. Start with all zeros. */
struct recording {
    enum recording_state state;
    size_t chunks_read;
    bool has_refused; /* Part of the file was malformed, and `refusal` describes the first such part. */
    struct error refusal;

    uint64_t offset;             /* Reading goes on with the chunk that starts here. */
    struct jfr_header last_done; /* If `offset` is not 0, this is the header of the chunk before it. */

    /* These describe the chunk at `offset` if it was open or pending when it was last seen. */
    bool has_unfinished;
    struct jfr_header unfinished;
    bool unfinished_is_refused;
    uint64_t unfinished_end_hash;   /* It is a hash of the last bytes that were read, and shows a rewrite. */
    int64_t unfinished_modified_ms; /* The file had this modification time. */

    struct decoder_state decoder;
};

/* Call this first, and again whenever the file may have changed. Unless the file has only grown, reading goes back to
 * its start. On success the state is RECORDING_HAS_MORE. */
bool recording_resume(struct recording *recording, struct feed *feed, const struct recording_view *view,
                      struct error *err);
/* Stores what is new in the next chunk, or the next part of a large one, and sets `state`, which must be
 * RECORDING_HAS_MORE. Malformed input becomes a gap and is skipped. The call fails only for a cause that may pass, such
 * as a full disk, and can then be repeated. */
bool recording_read_chunk(struct recording *recording, struct feed *feed, const struct recording_view *view,
                          struct error *err);
/* For a file that will grow no more: records a gap for the rest of its unfinished chunk, if it has one. */
bool recording_abandon(struct recording *recording, struct feed *feed, const char *path, struct error *err);
/* How many bytes of the unfinished chunk this file holds. A torn header could hide any length, and gives UINT64_MAX. */
uint64_t recording_unfinished_bytes(const struct recording *recording);
/* Frees its memory and leaves all zeros, so it can be used again. */
void recording_release(struct recording *recording);

/* When the last chunk that can be read ends, in Unix nanoseconds, or 0 if there is none. */
int64_t recording_end_ns(const struct byte_source *source);

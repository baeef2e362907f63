/* sources/jfr/file.h: one file of a JFR target. A target may have 100,000, so a file that has been read to its end
 * keeps only its identity and its path. The calls block. */
#pragma once

#include "ingest/recording.h"
#include "sources/jfr/listing.h"

/* Once a file is in its target's list, the updating thread changes only `next` and the atomic members. */
struct jfr_file {
    struct jfr_file *next;
    const struct repository *repository; /* This is as in struct listed_file. */
    dev_t device;
    ino_t inode;
    _Atomic uint64_t listed_stamp; /* The latest listing found this stamp. See jfr_stamp_of(). */
    uint64_t read_stamp;           /* The file had this one when it was last read. */
    /* This says how far the file has been read. It is NULL if it is not worth its memory, since the stored watermarks
     * can tell the same. */
    struct recording *recording;
    char *failure; /* Unless this is NULL, the last read failed or met malformed input, and this says how. */
    int fd;        /* It stays open while there may be more to read, if the budget allows. Otherwise it is -1. */

    atomic_bool is_listed;     /* The latest listing has it. */
    atomic_bool is_recent;     /* Each poll checks it for changes. Other files are checked by the listing. */
    atomic_bool has_no_writer; /* Its JVM is known to have ended, or to record no more. */
    bool is_in_repository;
    bool is_caught_up; /* There is nothing to do until the file changes. */
    bool was_caught_up;
    bool is_compressed;
    bool has_had_chunks;       /* A chunk of it has been read, even if the file has been truncated since. */
    bool is_urgent;            /* Its writer makes a chunk readable only as it ends, and may then truncate the file. */
    bool failure_is_transient; /* The failure is not about the file's content. */
    char path[];
};

/* How much it matters that a file stays open, and so can be read after its JVM has deleted it. */
enum hold_priority {
    HOLD_NEVER,
    HOLD_BACKLOG, /* It waits to be read. Such files may use half of the budget of descriptors. */
    HOLD_LIVE,    /* It may still be written to. Such files may use all of the budget. */
};

/* Returns NULL if memory runs out. If the file cannot be opened now, the first poll tries again and reports it. */
struct jfr_file *jfr_file_new(const struct listed_file *listed, enum hold_priority priority);
void jfr_file_free(struct jfr_file *file);
/* Stores what is new. Returns false if it stopped early because the monotonic clock passed `pause_at_ms`. */
bool jfr_file_poll(struct jfr_file *file, struct feed *feed, int64_t pause_at_ms);

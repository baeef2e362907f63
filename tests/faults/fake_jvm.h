/* tests/faults/fake_jvm.h: simulates JVMs that run one after another and write real files into a repository. It also
 * writes a dump file, which is overwritten again and again. All work is entered in the ledger. */
#pragma once

#include "tests/faults/ledger.h"

#define FAKE_JVM_MAX_CHUNKS 256
/* With this limit for one decoding, each swollen flush begins a new part of its chunk. */
#define FAKE_JVM_JOB_BYTES MIB

struct fake_chunk {
    struct jfr_writer writer;
    const char *path;
    int fd;             /* The JVM writes through this while the chunk is open. */
    int jvm, clock_era; /* These are as in struct entry. */
    int64_t began_ms;   /* This is by the monotonic clock. */
    size_t written;     /* The file has this many of the writer's bytes. */
    bool is_torn, is_finished, is_deleted;
    bool is_held; /* The daemon has it open, so it may be deleted with no loss. */
};

/* Start with the first three members set. */
struct fake_jvm {
    struct arena *arena;
    struct ledger *ledger;
    const char *repository;

    int generation;   /* This many JVMs have been started. */
    int64_t began_ms; /* The latest JVM started then, by the monotonic clock. */
    /* This is 0 if its chunks do not say when it started. If they do, its ticks run fast, and its chunks follow each
     * other without a break even if the wall clock is stepped. */
    int64_t stated_start_ms;
    int64_t stamped_ms;  /* Its latest flush ended then, by its own account. */
    int swollen_flushes; /* This many of the next flushes will be large. */
    struct fake_chunk chunks[FAKE_JVM_MAX_CHUNKS];
    size_t chunk_count;
    struct fake_chunk *open; /* It is NULL while no JVM runs. */
    struct entry *flushing;  /* Its events are written, but the header does not cover them yet. */

    byte_array dump; /* This is what the dump file will hold when it is complete. */
    size_t dump_written;
    size_t dump_ends[WORK_MAX_COUNT]; /* For each entry, its chunk ends here in the dump. It is 0 if it is not there. */
};

/* Each of these does nothing if it cannot happen now. */
void fake_jvm_start(struct fake_jvm *jvm);
/* Takes the next step of a flush: it writes the events, then perhaps half of the header, and then the whole header. */
void fake_jvm_write(struct fake_jvm *jvm);
/* Makes the next few flushes so large that their chunks are stored in parts. */
void fake_jvm_swell(struct fake_jvm *jvm);
/* Sometimes it rotates twice in a row, as when a dump is followed by SIGTERM. */
void fake_jvm_rotate(struct fake_jvm *jvm);
void fake_jvm_delete_oldest(struct fake_jvm *jvm);
/* The JVM finishes its chunk and deletes its files, as at a clean exit. */
void fake_jvm_exit(struct fake_jvm *jvm);
/* The JVM leaves its files as they are, as after SIGKILL. */
void fake_jvm_kill(struct fake_jvm *jvm);
/* Truncates the dump, and chooses up to three successive chunks for it, which may be deleted ones. */
void fake_jvm_begin_dump(struct fake_jvm *jvm);
/* Writes some or all of the rest of the dump. */
void fake_jvm_continue_dump(struct fake_jvm *jvm);

/* Call this when the daemon has had time to read all that can be read. That work must then be in the database. */
void fake_jvm_expect_stored(struct fake_jvm *jvm);
/* Call this when the daemon may have closed its files, so that deleting one may lose data. */
void fake_jvm_allow_loss(struct fake_jvm *jvm);

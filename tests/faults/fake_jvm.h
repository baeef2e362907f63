/* JVMs, one after another, that write real files into a repository, and a dump that is written over and over. */
#pragma once

#include "tests/faults/ledger.h"

#define FAKE_JVM_MAX_CHUNKS 128

struct fake_chunk {
    struct jfr_writer writer;
    const char *path;
    int fd; /* Of its writer, while that has it open. */
    int jvm, clock_era;
    int64_t began_ms; /* Monotonic. */
    size_t written;   /* How much of the writer's bytes the file has. */
    bool is_torn, is_finished, is_deleted;
    bool is_held; /* The daemon has it open, so it may be deleted with no loss. */
};

/* Start with the first three members set. */
struct fake_jvm {
    struct arena *arena;
    struct ledger *ledger;
    const char *repository;

    int generation;
    int64_t began_ms; /* Monotonic. */
    struct fake_chunk chunks[FAKE_JVM_MAX_CHUNKS];
    size_t chunk_count;
    struct fake_chunk *open; /* NULL while no JVM runs. */
    struct entry *flushing;  /* Written, with the header still to come. */

    byte_array dump;
    size_t dump_written, dump_ends[WORK_MAX_COUNT]; /* By entry: where its chunk ends in the dump, or 0. */
};

/* Each of these does nothing if it cannot happen now. */
void fake_jvm_start(struct fake_jvm *jvm);
/* One of a flush's three steps: the events, a torn header, the header. */
void fake_jvm_write(struct fake_jvm *jvm);
void fake_jvm_rotate(struct fake_jvm *jvm);
void fake_jvm_delete_oldest(struct fake_jvm *jvm);
/* It finishes its chunk and deletes its files. */
void fake_jvm_exit(struct fake_jvm *jvm);
void fake_jvm_kill(struct fake_jvm *jvm);
/* Truncates the dump, which is then to get some of the chunks that there have been, even deleted ones. */
void fake_jvm_begin_dump(struct fake_jvm *jvm);
void fake_jvm_continue_dump(struct fake_jvm *jvm);

/* The daemon has had time to read all that can be read. */
void fake_jvm_settle(struct fake_jvm *jvm);
/* It may have let go of its files. */
void fake_jvm_doubt(struct fake_jvm *jvm);

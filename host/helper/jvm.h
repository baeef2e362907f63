/* host/helper/jvm.h: recognizes a JVM, and finds out what it runs and how it was started, without disturbing it. */
#pragma once

#include "host/helper/procfs.h"

/* The views point into the arena that the functions below were given. */
struct jvm {
    int root;       /* This is a descriptor of its root folder, or -1. */
    int tmp;        /* This is a descriptor of its /tmp, or -1. HotSpot uses that whatever java.io.tmpdir says. */
    bool is_openj9; /* It is not HotSpot. */
    bool has_service_thread, has_signal_thread, has_recorder_thread;

    bool disables_attach, starts_recording;
    bool has_stack_depth, has_chunk_size; /* Its FlightRecorderOptions set these. */
    struct bytes repository;              /* This is the repository that those options name, or no bytes. */
    struct bytes program;                 /* This is its jar or its main class, or no bytes. */

    /* Only its perf data tells these. */
    struct bytes perf_path, version;
    enum { JVM_START_UNKNOWN, JVM_STARTING, JVM_STARTED } start;
};

/* Returns whether the process has loaded a JVM, and if so fills in what /proc shows. This part needs privilege. The
 * descriptors stay open, since the caller is a child that soon ends. */
bool jvm_read_proc(const struct proc *proc, struct arena *arena, struct jvm *jvm);
/* Adds what the JVM's files show. The caller must have become the JVM's owner. */
void jvm_read_files(struct jvm *jvm, struct arena *arena);
/* A name for what the JVM runs that stays the same from one release of it to the next, or no bytes. */
struct bytes jvm_program_name(const struct jvm *jvm);

/* tests/faults/producers.h: writes the small JFR chunks and pprof profiles that the fault tests need. Each piece of
 * work has a number, and is done in a function of its own, so that a database shows how often it was counted. */
#pragma once

#include "core/arena.h"
#include "decoders/jfr/header.h"

#define WORK_PREFIX "Work.n"
#define WORK_MAX_COUNT 1024
/* Most tests date their work from this time, which is on the hour. */
#define NOON_MS INT64_C(1750003200000)

struct work {
    int number;
    int64_t amount;
};

/* A chunk as the JDK writes it. Start with the first three members set. A tick is a nanosecond. */
struct jfr_writer {
    struct arena *arena;
    int64_t start_ns, start_ticks;
    byte_array bytes; /* This is the whole chunk, with the header of the latest flush. */
    size_t metadata_offset;
    int64_t jvm_start_ms; /* Unless this is 0, the chunk states it in a jdk.JVMInformation event. */
};

/* Writes the header of a chunk that cannot be read yet. */
void jfr_writer_begin(struct jfr_writer *writer);
/* Adds `amount` CPU samples, `elapsed_ns` into the chunk, and the constants that they need. */
void jfr_writer_flush(struct jfr_writer *writer, struct work work, int64_t elapsed_ns, bool finishes);
/* Adds `size` bytes that a reader steps over: a metadata event that nothing points at. A flush must follow. */
void jfr_writer_pad(struct jfr_writer *writer, size_t size);

/* Returns a CPU profile of one second that has only `work`. */
struct bytes pprof_cpu_profile(struct work work, struct arena *arena);
/* Returns a heap profile with `work` as its lifetime counters, and with nothing in use. */
struct bytes pprof_heap_profile(const struct work *work, size_t count, uint64_t load_address, struct arena *arena);

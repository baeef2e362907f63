/* ingest/chunk_prefetch.h: decodes the next chunks of a file on other threads, while the caller stores the current one.
 * It is for commands only.
 *
 * It only saves time. A chunk that it has not prepared, or that is partly stored already, is decoded in the usual
 * way. */
#pragma once

#include "core/parallel_task.h"
#include "decoders/jfr/chunk.h"
#include "ingest/pipeline.h"

/* Its task owns the reader, the arena and the profile until chunk_prefetch_find() has returned it. */
struct prepared_chunk {
    struct parallel_task task;
    struct jfr_header header; /* A size of 0 means that this slot is free. */
    struct jfr_read read;
    struct jfr_chunk *reader; /* It is NULL if decoding has failed, or if the caller has taken it over. */
    struct arena arena;       /* It owns `profile`. */
    struct profile profile;
};

/* Start with all zeros. Until it is released it must not move, and the file must not change. */
struct chunk_prefetch {
    uint64_t next_offset; /* The first chunk that no task has been given starts here. */
    struct prepared_chunk chunks[PARALLEL_TASKS_MAX];
};

/* Call this before the chunk at `offset` is read. It frees the chunks before that one, and starts on those after it. */
void chunk_prefetch_advance(struct chunk_prefetch *prefetch, const struct feed *feed, const struct byte_source *source,
                            uint64_t offset, int64_t shift_ns);
/* Waits for the chunk that was prepared for exactly this read. Returns NULL if there is none, or if `prefetch` is NULL.
 * The result lasts until the next advance. To take its reader over, set `reader` to NULL. */
struct prepared_chunk *chunk_prefetch_find(struct chunk_prefetch *prefetch, const struct jfr_read *read);
/* Waits for the tasks that are still running. */
void chunk_prefetch_release(struct chunk_prefetch *prefetch);

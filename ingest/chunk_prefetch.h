/* ingest/chunk_prefetch.h: decodes the next chunks of a file on other threads, while the one at hand is stored. It only
 * saves time: a chunk that it has not prepared, or that is stored in part already, is decoded as ever. */
#pragma once

#include "core/parallel_task.h"
#include "decoders/jfr/chunk.h"
#include "ingest/pipeline.h"

struct prepared_chunk {
    struct parallel_task work;
    struct jfr_header header; /* Its size is 0 in a free place. */
    struct jfr_read read;
    struct jfr_chunk *reader; /* NULL if it has failed, or has been taken. */
    struct arena arena;
    struct profile profile;
};

/* All zeros is a fresh one. It must not move, and the file must not change. */
struct chunk_prefetch {
    uint64_t next_offset;
    struct prepared_chunk chunks[PARALLEL_TASKS_MAX];
};

/* Call it before the chunk at `offset` is read. It frees the earlier ones. */
void chunk_prefetch_advance(struct chunk_prefetch *ahead, const struct feed *feed, const struct byte_source *source,
                            uint64_t offset, int64_t shift_ns);
/* Waits for it. NULL if there is none for just this read. Accepts NULL. */
struct prepared_chunk *chunk_prefetch_find(struct chunk_prefetch *ahead, const struct jfr_read *read);
void chunk_prefetch_release(struct chunk_prefetch *ahead);

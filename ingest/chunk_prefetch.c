/* ingest/chunk_prefetch.c: there is one slot for each spare processor. Each advance frees the slots that the caller has
 * passed, and gives each free slot the next finished chunk. Errors are dropped here: the caller decodes that chunk
 * again, meets the same error, and reports it. */
#include "ingest/chunk_prefetch.h"

#include <assert.h>

static void prepare(struct parallel_task *task)
{
    struct prepared_chunk *chunk = CONTAINER_OF(task, struct prepared_chunk, task);
    struct error ignored;

    if (profile_init(&chunk->profile, &chunk->arena, NULL, &ignored) &&
        jfr_chunk_prepare(chunk->reader, &chunk->read, &chunk->profile, &ignored))
        return;
    jfr_chunk_close(chunk->reader);
    chunk->reader = NULL;
}

static void release(struct prepared_chunk *chunk)
{
    parallel_task_finish(&chunk->task);
    jfr_chunk_close(chunk->reader);
    arena_release(&chunk->arena);
    *chunk = (struct prepared_chunk){0};
}

/* Returns false if no finished chunk starts at `offset`. */
static bool read_finished_header(const struct byte_source *source, uint64_t offset, struct jfr_header *header)
{
    struct error ignored;

    return offset < source->size && jfr_header_read(source, offset, header, &ignored) && header->state == JFR_FINISHED;
}

void chunk_prefetch_advance(struct chunk_prefetch *prefetch, const struct feed *feed, const struct byte_source *source,
                            uint64_t offset, int64_t shift_ns)
{
    struct jfr_header header;
    struct error ignored;

    assert(feed->kind == FEED_IMPORT);   /* The daemon's work must stay in its pool. */
    if (prefetch->next_offset <= offset) /* The caller's own thread decodes the chunk at `offset`. */
        prefetch->next_offset = read_finished_header(source, offset, &header) ? offset + header.size : source->size;
    for (struct prepared_chunk *chunk = prefetch->chunks, *end = chunk + parallel_task_limit(); chunk < end; chunk++) {
        if (chunk->header.size && chunk->header.offset < offset)
            release(chunk);
        if (chunk->header.size || !read_finished_header(source, prefetch->next_offset, &header) ||
            jfr_is_large(header.size, feed->pipeline->job_bytes))
            continue;
        prefetch->next_offset += header.size;
        *chunk =
            (struct prepared_chunk){.header = header,
                                    .read = {source, &chunk->header, add_saturating(header.start_ns, shift_ns)},
                                    .reader = jfr_chunk_open(&feed->options, NULL, feed->pipeline->job_bytes, &ignored),
                                    .arena.limit_bytes = feed->pipeline->job_bytes};
        if (chunk->reader)
            parallel_task_start(&chunk->task, prepare);
    }
}

struct prepared_chunk *chunk_prefetch_find(struct chunk_prefetch *prefetch, const struct jfr_read *read)
{
    for (size_t i = 0; prefetch && i < PARALLEL_TASKS_MAX; i++) {
        struct prepared_chunk *chunk = &prefetch->chunks[i];
        if (chunk->header.size != read->header->size || chunk->header.offset != read->header->offset ||
            chunk->read.start_ns != read->start_ns)
            continue;
        parallel_task_finish(&chunk->task);
        return chunk->reader && jfr_header_same_chunk(&chunk->header, read->header) ? chunk : NULL;
    }
    return NULL;
}

void chunk_prefetch_release(struct chunk_prefetch *prefetch)
{
    for (size_t i = 0; i < PARALLEL_TASKS_MAX; i++)
        release(&prefetch->chunks[i]);
}

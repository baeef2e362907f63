#include "ingest/chunk_prefetch.h"

static void prepare(struct parallel_task *work)
{
    struct prepared_chunk *chunk = (struct prepared_chunk *)work;
    struct error ignored;

    if (profile_init(&chunk->profile, &chunk->arena, NULL, &ignored) &&
        jfr_chunk_prepare(chunk->reader, &chunk->read, &chunk->profile, &ignored))
        return;
    jfr_chunk_close(chunk->reader);
    chunk->reader = NULL;
}

static void release(struct prepared_chunk *chunk)
{
    parallel_task_finish(&chunk->work);
    jfr_chunk_close(chunk->reader);
    arena_release(&chunk->arena);
    *chunk = (struct prepared_chunk){0};
}

/* False if there is no finished chunk there. */
static bool read_header(const struct byte_source *source, uint64_t offset, struct jfr_header *header)
{
    struct error ignored;

    return offset < source->size && jfr_header_read(source, offset, header, &ignored) && header->state == JFR_FINISHED;
}

void chunk_prefetch_advance(struct chunk_prefetch *ahead, const struct feed *feed, const struct byte_source *source,
                            uint64_t offset, int64_t shift_ns)
{
    struct jfr_header header;
    struct error ignored;

    if (ahead->next_offset <= offset) /* The caller's thread takes the one at hand. */
        ahead->next_offset = read_header(source, offset, &header) ? offset + header.size : source->size;
    for (struct prepared_chunk *chunk = ahead->chunks, *end = chunk + parallel_task_limit(); chunk < end; chunk++) {
        if (chunk->header.size && chunk->header.offset < offset)
            release(chunk);
        if (chunk->header.size || !read_header(source, ahead->next_offset, &header))
            continue;
        ahead->next_offset += header.size;
        *chunk =
            (struct prepared_chunk){.header = header,
                                    .read = {source, &chunk->header, add_saturating(header.start_ns, shift_ns)},
                                    .reader = jfr_chunk_open(&feed->options, NULL, feed->pipeline->job_bytes, &ignored),
                                    .arena.limit_bytes = feed->pipeline->job_bytes};
        if (chunk->reader)
            parallel_task_start(&chunk->work, prepare);
    }
}

struct prepared_chunk *chunk_prefetch_find(struct chunk_prefetch *ahead, const struct jfr_read *read)
{
    for (size_t i = 0; ahead && i < PARALLEL_TASKS_MAX; i++) {
        struct prepared_chunk *chunk = &ahead->chunks[i];
        if (chunk->header.size != read->header->size || chunk->header.offset != read->header->offset ||
            chunk->read.start_ns != read->start_ns)
            continue;
        parallel_task_finish(&chunk->work);
        return chunk->reader && jfr_header_same_chunk(&chunk->header, read->header) ? chunk : NULL;
    }
    return NULL;
}

void chunk_prefetch_release(struct chunk_prefetch *ahead)
{
    for (size_t i = 0; i < PARALLEL_TASKS_MAX; i++)
        release(&ahead->chunks[i]);
}

/* ingest/chunk.h: stores what is new in one JFR chunk, exactly once, by the chunk's watermark. Calls block. */
#pragma once

#include "core/times.h"
#include "ingest/chunk_prefetch.h"

/* One chunk, as it is now. */
struct chunk_place {
    const char *path; /* Of its file, or its URL without credentials. */
    const struct byte_source *source;
    struct jfr_header header;
    int64_t shift_ns; /* Added to its times. */
    struct bytes jvm; /* The name of its folder in a repository, or empty. */
};

/* What is kept from one call to the next while a file is read. All zeros is a fresh one. */
struct chunk_feed {
    struct jfr_chunk *reader;     /* Of a chunk that is still open. */
    int64_t refused_end_ns;       /* Of the last chunk that was malformed. That has a gap already. */
    char *carry;                  /* From the previous chunk in the file, unless the JDK wrote that. */
    struct chunk_prefetch *ahead; /* Borrowed. May be NULL. */
};

/* `place` is finished or open. A reader in `chunks` must belong to it. On failure nothing is stored; an ERROR_INPUT
 * means that the chunk is malformed. */
bool chunk_feed_add(struct chunk_feed *chunks, struct feed *feed, const struct chunk_place *place, struct error *err);
void chunk_feed_drop_reader(struct chunk_feed *chunks);
void chunk_feed_release(struct chunk_feed *chunks);

/* Records that the rest of a chunk is lost, unless another copy has supplied it. A later copy withdraws the gap.
 * `gap` has the times and the detail; `known_bytes` is how much of the chunk this copy held. */
bool chunk_abandon(struct feed *feed, const struct jfr_header *header, uint64_t known_bytes, struct gap gap,
                   struct error *err);
/* The subject of gaps that are about this chunk. */
struct label chunk_subject(const struct jfr_header *header);
/* When the chunk began, after `shift_ns`. */
int64_t chunk_start_ms(const struct chunk_place *place);

/* ingest/holes.h: keeps the "missed_chunk" gaps of a JVM equal to the holes between its stored chunks. */
#pragma once

#include "ingest/chunk.h"
#include "storage/watermarks.h"

/* A chunk whose watermark is being written. All that it points to is borrowed. */
struct arrival {
    const struct origin *origin;
    const struct chunk_copy *chunk;
    const struct chunk_watermark *watermark;
    const char *jvm;            /* This is what jfr_chunk_jvm() gives. */
    bool is_new;                /* The chunk had no watermark before. */
    bool follows_refused_chunk; /* The time before it has a gap already. */
};

/* Takes the chunk's time out of its JVM's gaps, and adds a gap for each hole that it shows. Call this in the store task
 * that writes the watermark. The new gaps are appended to `added`, and live in `arena`. */
void holes_update(struct store *store, const struct arrival *arrival, struct arena *arena, gap_array *added);

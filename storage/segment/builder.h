/* storage/segment/builder.h: makes one block of any number of profiles, such as the segments of an hour. It merges
 * their call trees, and keeps a gauge only as its changes, so it takes far less memory than the profiles together.
 * These functions do no I/O, and one thread at a time may use a builder. */
#pragma once

#include "storage/segment/block.h"

struct built_window {
    struct amount total;
    bool has_changes; /* Its samples are the differences from the previous window of its series. */
};

/* It must not move until block_builder_release(). */
struct block_builder {
    struct arena arena;
    struct profile profile;
    ARRAY(struct built_window) windows; /* There is one for each window of `profile`. */
    ARRAY(sample_array) snapshots;      /* Each gauge has its latest snapshot here, by the index of its series. */
    sample_array translated;
    size_t added_samples;
};

/* Call block_builder_release() even if this fails. */
bool block_builder_init(struct block_builder *builder, struct error *err);
/* Appends the windows of `part`, whose samples must be sorted by window. The windows of one block must either all be
 * thinned, or none. */
bool block_builder_add(struct block_builder *builder, const struct profile *part, struct error *err);
/* Returns the segment_weight() of what has been added. */
int64_t block_builder_weight(const struct block_builder *builder);
/* Accepts a builder that is all zeros, or released already. */
void block_builder_release(struct block_builder *builder);

/* This is in encode.c. It makes the block in `arena`, with an overview if it is large. */
bool block_encode(const struct block_builder *builder, struct arena *arena, struct block *block, struct error *err);

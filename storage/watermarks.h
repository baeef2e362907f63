/* storage/watermarks.h: what has been stored already. Call these in a store task, the one that stores the samples. */
#pragma once

#include "storage/store.h"

struct chunk_mark {
    int64_t start_ns, start_ticks; /* The chunk's identity. */
    int64_t end_ns;
    uint64_t bytes, hash; /* How far it was read; 0 if it never was. */
    bool finished, from_jdk;
    const char *carry;
    const char *source; /* The target's, or NULL for an import. */
    const char *path;
};

typedef ARRAY(struct chunk_mark) chunk_mark_array;

/* These return a mark of 0 bytes if there is none. Its strings are put in `arena`. */
struct chunk_mark store_find_chunk(struct store *store, const char *service, int64_t start_ns, int64_t start_ticks,
                                   struct arena *arena);
/* The last one known before the given chunk, from the same JVM as far as the clock can tell. */
struct chunk_mark store_find_previous_chunk(struct store *store, const char *service, int64_t start_ns,
                                            int64_t start_ticks, int64_t ticks_per_second, struct arena *arena);
chunk_mark_array store_find_unfinished_chunks(struct store *store, const char *service, const char *source,
                                              struct arena *arena);
void store_put_chunk(struct store *store, const char *service, const struct chunk_mark *mark);

/* Marks the series of one kind in a profile with this content as stored. False if they were already. */
bool store_claim_content(struct store *store, const char *service, const char *hash, enum kind kind, int64_t end_ms);

/* storage/watermarks.h: what has been stored already. Call these in a store task, the one that stores the samples. */
#pragma once

#include "storage/store.h"

struct chunk_watermark {
    int64_t start_ns, start_ticks; /* The chunk's identity. */
    int64_t end_ns;
    uint64_t bytes, hash; /* How far it was read; 0 if it never was. */
    bool finished, from_jdk;
    const char *carry;
    const char *source; /* The target's, or NULL for an import. */
    const char *path;   /* Where it was last seen. */
    uint64_t offset;
    int64_t last_window_ms;
};

typedef ARRAY(struct chunk_watermark) chunk_watermark_array;

/* These return a mark of 0 bytes if there is none. Its strings are put in `arena`. */
struct chunk_watermark store_find_chunk(struct store *store, const char *service, int64_t start_ns, int64_t start_ticks,
                                        struct arena *arena);
/* The last one known before the given chunk, from the same JVM as far as the clock can tell. */
struct chunk_watermark store_find_previous_chunk(struct store *store, const char *service, int64_t start_ns,
                                                 int64_t start_ticks, int64_t ticks_per_second, struct arena *arena);
/* The start of the nearest later one that the same JDK wrote, or 0. */
int64_t store_find_next_chunk_ns(struct store *store, const char *service, int64_t start_ns, int64_t start_ticks,
                                 int64_t ticks_per_second);
chunk_watermark_array store_find_unfinished_chunks(struct store *store, const char *service, const char *source,
                                                   struct arena *arena);
void store_put_chunk(struct store *store, const char *service, const struct chunk_watermark *mark);

struct content_watermark {
    const char *hash;
    enum kind kind;
    int64_t end_ms;
    const char *path;
    int64_t modified_ms;
};

/* Marks the series of one kind in a profile with this content as stored. False if they were already. */
bool store_claim_content(struct store *store, const char *service, const struct content_watermark *mark);

/* A watermark whose samples are gone. It is needed only while its source could be read again. */
struct expired_watermark {
    int64_t id;
    const char *path;
    bool is_chunk;
    int64_t offset, start_ns, start_ticks; /* Of a chunk. */
    int64_t modified_ms;                   /* Of other content. */
    bool is_latest_of_target;              /* Its target is still there, and has had nothing since. */
};

typedef ARRAY(struct expired_watermark) expired_watermark_array;

/* Some of those up to `until_ms` whose id is above `after`, in order. They live in `arena`. */
expired_watermark_array store_find_expired_watermarks(struct store *store, int64_t until_ms, int64_t after,
                                                      struct arena *arena);
void store_delete_expired_watermark(struct store *store, const struct expired_watermark *mark);

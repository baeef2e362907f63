/* storage/watermarks.h: records which inputs have been stored, so that none is counted twice. Call these in a store
 * task. A watermark must be written by the task that stores its samples, so that both are committed or neither. */
#pragma once

#include "core/gap.h"
#include "core/sqlite.h"
#include "storage/store.h"

/* How much of one JFR chunk is stored. A chunk is identified by its service, `start_ns` and `start_ticks`. */
struct chunk_watermark {
    int64_t start_ns, start_ticks;
    int64_t end_ns;
    uint64_t bytes, hash; /* This many bytes of the chunk were read, and the hash tells whether they have changed. */
    bool finished, from_jdk;
    const char *carry;  /* This JSON has what the next chunk needs to know. */
    const char *source; /* This is the target's source, or NULL for an import. */
    const char *path;   /* The chunk was last seen in this file, at `offset`. */
    uint64_t offset;
    int64_t last_window_ms;
};

typedef ARRAY(struct chunk_watermark) chunk_watermark_array;

/* A salvage has lost how much of the chunk is stored. No more of it may be read, so that none of it counts twice. */
#define CHUNK_BYTES_LOST (UINT64_C(1) << 62)

/* Returns a watermark whose `bytes` is 0 if the chunk is unknown. The strings of the result live in `arena`. */
struct chunk_watermark store_find_chunk(struct store *store, const char *service, int64_t start_ns, int64_t start_ticks,
                                        struct arena *arena);

enum chunk_producer { PRODUCER_PROFILER, PRODUCER_JDK, PRODUCER_UNKNOWN };

/* What is known of a chunk whose neighbours are wanted. */
struct chunk_place {
    const char *service;
    int64_t start_ns, start_ticks, end_ns, ticks_per_second;
    const char *jvm; /* This is the member "jvm" of its carry, or NULL. */
    enum chunk_producer producer;
};

/* These find, in the same way, the nearest known chunk before or after the given one that the same producer wrote in
 * the same JVM. storage/sql/watermarks.sql says how that is decided. */
struct chunk_watermark store_find_previous_chunk(struct store *store, const struct chunk_place *place,
                                                 struct arena *arena);
struct chunk_watermark store_find_next_chunk(struct store *store, const struct chunk_place *place, struct arena *arena);
/* Lists the chunks of one target that were still being written when they were last read. They live in `arena`. */
chunk_watermark_array store_find_unfinished_chunks(struct store *store, const char *service, const char *source,
                                                   struct arena *arena);
/* Adds or replaces the watermark of a chunk. */
void store_put_chunk(struct store *store, const char *service, const struct chunk_watermark *watermark);

/* Says that the series of one kind are stored, from a profile whose content has this hash. */
struct content_watermark {
    const char *hash;
    enum kind kind;
    int64_t end_ms;
    const char *path;
    int64_t modified_ms;
};

/* Adds the watermark. Returns false if it was there already, in which case the series must not be stored again. */
bool store_claim_content(struct store *store, const char *service, const struct content_watermark *watermark);

/* The hash of a push is remembered for as long as it is among this many latest ones, and for at least this time. */
#define RECENT_PUSHES_LEAST_COUNT 100000
#define RECENT_PUSHES_LEAST_MS HOUR_MS

/* Remembers a hash, and returns whether it is new. */
bool store_claim_recent_push(struct store *store, uint64_t hash);

/* A watermark whose samples have been deleted. It is needed only while its input could be read again. */
struct expired_watermark {
    int64_t id; /* This is positive for a chunk, and negative for other content. */
    const char *path;
    bool is_chunk;
    int64_t offset, start_ns, start_ticks; /* These are valid only for a chunk. */
    int64_t modified_ms;                   /* This is valid only for other content. */
    bool is_latest_of_target;              /* The chunk's target still exists, and all of its chunks are this old. */
};

typedef ARRAY(struct expired_watermark) expired_watermark_array;

/* Lists the next batch of expired watermarks up to `until_ms`, in order of id from above `after`. They live in
 * `arena`. */
expired_watermark_array store_find_expired_watermarks(struct store *store, int64_t until_ms, int64_t after,
                                                      struct arena *arena);
/* Does nothing if the watermark has gained samples since it was listed. */
void store_delete_expired_watermark(struct store *store, const struct expired_watermark *watermark);

/* Records that any chunk which has begun by now may have lost its watermark. That holds until the gap expires. */
void store_note_lost_chunks(struct store *store);
/* Tells whether `db` has such a note. It reads only an index, so it works when the table of gaps is damaged. */
bool has_noted_lost_chunks(struct database *db);

/* storage/sealing.h: moves segments down a tier. Sealing merges the plain segments of a service and hour into one
 * block, without loss. Thinning reduces the blocks of an hour, and merges them into the thinned segment of their day.
 * It is private to this folder.
 *
 * Either has three steps, so that the slow one in the middle does not hold up the writer. Nothing is written until the
 * last, which is one transaction. */
#pragma once

#include "storage/hour_summary.h"
#include "storage/rewriting.h"

/* A thinned segment keeps the stacks that had at least their event's total for the hour divided by this. */
#define THINNED_PARTS 1024

struct seal_source {
    struct segment_entry segment;
    const char *state; /* This text changes if the segment does. */
};

/* Start with the first two members set, and the rest zero. It must not move until seal_release(). */
struct seal {
    /* This is the closed or sealed segment that was chosen. After an ERROR_DAMAGE, it is the one that is damaged. */
    struct segment_entry segment;
    bool thins;

    struct arena arena;
    ARRAY(struct seal_source) sources; /* The new block replaces these. */
    int64_t max_weight;
    bool empties_hour; /* The hour has no sealed segments besides the sources. */
    struct new_block made;
    struct hour_summary summary; /* This is what the new block adds to SQL. */
    /* This is what thinning takes from the hour's summary, unless `empties_hour` is set. */
    struct hour_summary removed;
    bool is_file_corrupt; /* seal_prepare() has failed because SQLite found the file corrupt. */
    size_t done_count;    /* store_finish_seal() has sealed or thinned this many segments. */
};

/* Chooses the sources, in a store task. A segment whose id is one of `excluded` is not among them. */
void store_begin_seal(struct store *store, struct seal *seal, const int64_t *excluded, size_t excluded_count);
/* Reads the sources and makes the block, on a read-only connection of its own to the database at `path`. It blocks, and
 * should run outside any task. */
bool seal_prepare(struct seal *seal, const char *path, struct error *err);
/* Swaps the sources for the block, in a store task. Does nothing if one of them has changed meanwhile. */
bool store_finish_seal(struct store *store, struct seal *seal, struct error *err);
void seal_release(struct seal *seal);

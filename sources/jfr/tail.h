/* sources/jfr/tail.h: follows all the files of one JFR target, and passes each to ingest() as it grows. The calls
 * block.
 *
 * One thread may update the set of files while another polls it. So a new file is opened at once, however long a read
 * takes, and can still be read after its JVM has deleted it. */
#pragma once

#include "ingest/pipeline.h"
#include "sources/jfr/listing.h"

/* Only this many of the newest files are opened as soon as they are listed. An older one is opened when it is read. */
#define JFR_MAX_HELD_FILES 256
/* Each poll checks only this many of the newest files for changes. It relies on the listing for the older ones. */
#define JFR_MAX_RECENT_FILES 1000

struct jfr_tail {
    pthread_mutex_t mutex; /* It guards the links of the list of files, and the listing's failure. */
    struct jfr_file *first;
    bool listing_has_failed;
    char *listing_failure;    /* It says why, unless memory has run out. */
    atomic_bool jvm_has_left; /* The target is that of a discovered JVM, and is about to be removed. */

    /* Only the polling thread uses these. */
    struct feed *feed;
    bool has_checked_lost_chunks;
    int64_t last_poll_ms;
};

struct poll_result {
    bool has_more;        /* The poll stopped early, to let other targets have a turn. */
    bool has_urgent_file; /* A writer may finish a chunk and overwrite it at once, so poll whenever a file changes. */
};

/* Borrows `feed`, which must be of the kind FEED_TAIL. */
void jfr_tail_init(struct jfr_tail *tail, struct feed *feed);
/* Closes the files. No update or poll may be under way. */
void jfr_tail_release(struct jfr_tail *tail);
/* Makes the set of files that of `listing`, and returns whether a poll is due: a file has come or gone, or listing has
 * begun or ceased to fail. */
bool jfr_tail_update(struct jfr_tail *tail, const struct jfr_listing *listing);
/* Stores what is new in the files, and updates the target's state. With `only_urgent` it reads only the urgent files,
 * and leaves the state as it is. */
struct poll_result jfr_tail_poll(struct jfr_tail *tail, bool only_urgent);

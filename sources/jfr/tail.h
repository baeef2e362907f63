/* sources/jfr/tail.h: all the files of one JFR target. Calls block.
 *
 * One thread may update the set while another polls it, so a new chunk is opened at once, however long a read takes.
 * A file that is renamed is simply met twice: the watermarks see to it that it counts once. */
#pragma once

#include "ingest/pipeline.h"
#include "sources/jfr/listing.h"

/* Past this, a file is opened only when its turn comes. */
#define JFR_MAX_HELD_FILES 256

struct jfr_tail {
    pthread_mutex_t mutex; /* Guards the links of the list, and the listing's failure. */
    struct jfr_file *first;
    bool listing_has_failed;
    struct error listing_failure;

    struct feed *feed;
    bool has_checked_lost_chunks;
    int64_t last_poll_ms;
};

struct poll_result {
    bool has_more;            /* It stopped early, to let other targets have a turn. */
    bool has_unfinished_file; /* Some file is. */
};

void jfr_tail_init(struct jfr_tail *tail, struct feed *feed);
void jfr_tail_release(struct jfr_tail *tail);
/* Returns whether any file has come or gone. */
bool jfr_tail_update(struct jfr_tail *tail, const struct jfr_listing *listing);
/* `only_unfinished` limits it to the files that are awaited. */
struct poll_result jfr_tail_poll(struct jfr_tail *tail, bool only_unfinished);

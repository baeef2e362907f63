/* sources/jfr/file.h: follows one recording on disk, from when it is found until it can change no more. Calls
 * block. */
#pragma once

#include "ingest/recording.h"
#include "sources/jfr/listing.h"

struct jfr_file {
    struct jfr_file *next;
    atomic_bool is_listed; /* The one member that another thread may change. */
    bool is_in_repository;
    dev_t device;
    ino_t inode;

    /* Held for as long as there may be more to read, so that the file can be deleted meanwhile. Else -1. */
    int fd;
    bool is_settled; /* There is nothing to do until it changes. */
    struct stat last_read;
    bool is_compressed;
    bool has_had_chunks; /* Readable ones, even if it has been started anew since. */
    /* Its writer makes chunks readable only as they end, and may then start the file anew: read it at each change. */
    bool is_unfinished;
    struct recording recording;
    bool has_problem;
    struct error problem;
    char path[];
};

/* Opens it at once if `hold` is set. Returns NULL if memory runs out. */
struct jfr_file *jfr_file_new(const struct listed_file *listed, bool hold);
void jfr_file_free(struct jfr_file *file);
/* Stores what is new. Returns false if it stopped early because the monotonic clock passed `yield_at_ms`. */
bool jfr_file_poll(struct jfr_file *file, struct feed *feed, int64_t yield_at_ms);

/* sources/discovery/known_lists.h: the files or the reply that one discovery knows, each with the listing of its last
 * valid text. A text that is broken or out of reach keeps that listing, so it removes no target.
 *
 * One worker at a time may use the lists. */
#pragma once

#include "sources/discovery/listing.h"

struct known_list {
    char *name;
    struct listing listing;
    uint64_t text_hash;   /* It is that of the latest text that was parsed, or 0 if the next text must be parsed. */
    struct error failure; /* Unless its kind is 0, it says why the latest text could not be used. */
    bool is_wanted;       /* known_lists_sweep() keeps the list. */

    /* A file's stamp changes when the file does. It has had this value since `stamped_ms`, by the monotonic clock. */
    uint64_t stamp;
    int64_t stamped_ms;
    bool is_settled; /* The file was read when its stamp was old enough to be trusted. */
};

/* A struct that is all zeros has no lists. */
struct known_lists {
    struct arena arena;
    ARRAY(struct known_list) all; /* They are in the order of their names. */
    struct error failure;         /* Unless its kind is 0, it says why the latest search may have missed a list. */
    bool has_changed;             /* A listing has changed since the owner cleared this. */
    atomic_bool cancelled;        /* Any thread may set this, to make reading end soon. */
};

/* Returns NULL if there is no such list. The result is valid until a list is added or swept. */
struct known_list *known_lists_find(struct known_lists *lists, const char *name);
/* Does the same, but adds the list if it is new. If memory runs out, it returns NULL and sets the lists' failure. */
struct known_list *known_lists_add(struct known_lists *lists, const char *name);
/* Gives `list` the listing of `text`, or else a failure. A text that is the same as before is not parsed again. */
void known_lists_update(struct known_lists *lists, struct known_list *list, const struct byte_source *text,
                        bool expects_json);
/* Records that the text of `list` could not be fetched or read. */
void known_list_fail(struct known_list *list, const struct error *cause);
/* Forgets the lists that are not wanted, with their targets. */
void known_lists_sweep(struct known_lists *lists);
void known_lists_release(struct known_lists *lists);

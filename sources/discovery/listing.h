/* sources/discovery/listing.h: a listing is what matters of one file or reply: its addresses, and the labels that are
 * not dropped. It is small even if the text was large, and does not depend on the configuration, so a reload can make
 * new targets from it.
 *
 * The text has the format that Prometheus's file_sd and http_sd share:
 * [{"targets": ["host:port"], "labels": {"name": "value"}}]. */
#pragma once

#include <stdatomic.h>

#include "core/arena.h"
#include "core/byte_source.h"

/* The parts of a list that were left out. It is all zeros if there are none. */
struct omissions {
    size_t count;
    struct error first;
};

/* A struct that is all zeros is an empty listing. */
struct listing {
    struct arena arena;
    /* The groups follow each other. Each is the names and values of its labels in turn, an empty string, its addresses,
     * and another empty string. Every string ends in a NUL. */
    byte_array strings;
    size_t address_count;
    struct omissions omissions;
};

struct listing_request {
    const char *name; /* Messages start with this, and then the line. */
    const struct byte_source *source;
    /* Text that starts with "[" is tried as JSON and then as YAML. Any other text is read as YAML. If both tries fail,
     * this says which error to report. */
    bool expects_json;
    size_t limit_bytes;           /* The listing may take this much memory. It must not be 0. */
    const atomic_bool *cancelled; /* Once another thread sets this, reading fails. It may be NULL. */
};

/* Fills in `listing`, which must be empty, and is left empty after a failure. A group or an address that is unusable is
 * left out, but if that leaves no address at all, the whole text counts as malformed. It blocks. */
bool listing_read(struct listing *listing, const struct listing_request *request, struct error *err);
void listing_release(struct listing *listing);

void omissions_add(struct omissions *omissions, const struct error *cause);

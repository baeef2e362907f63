/* decoders/otlp/part.h: decodes the OTLP profiles of one resource and one time into a snapshot. It is private to this
 * folder. */
#pragma once

#include "decoders/otlp/digest.h"
#include "decoders/otlp/events.h"
#include "decoders/otlp/stacks.h"
#include "decoders/snapshot.h"

/* What all the parts of one validated message share. */
struct otlp_message {
    const Otlp__Dictionary *dictionary;
    const struct decode_options *options;
    const struct origin *origin; /* This is the default for whatever a resource does not state. */
    struct otlp_digest digest;
    struct otlp_stacks stacks;
};

struct otlp_part {
    struct snapshot_part part;
    struct otlp_message *message;
    const Otlp__Resource *resource; /* It may be NULL. */
    uint64_t resource_digest;
    Otlp__Profile *const *profiles; /* There are `part.profile_count` of them, and at most OTLP_MAX_COLUMNS. */
};

/* This is the `decode` of such a part. */
bool otlp_part_decode(struct snapshot_part *part, struct arena *arena, struct snapshot *snapshot, struct error *err);

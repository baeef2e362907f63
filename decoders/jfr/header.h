/* decoders/jfr/header.h: a chunk's header, and how much of the chunk can be trusted. */
#pragma once

#include "decoders/format.h"

#define JFR_HEADER_BYTES 68

enum jfr_state {
    JFR_FINISHED,
    JFR_OPEN,    /* Readable up to `size`, and may grow. */
    JFR_PENDING, /* Not readable yet, and perhaps never: `pending_cause` says why. */
};

struct jfr_header {
    uint64_t offset; /* Of the chunk in its source. */
    enum jfr_state state;
    const char *pending_cause;
    bool is_torn; /* Its writer is changing it, or has died doing so. */
    int major, minor;
    /* Of a pending chunk, these may be 0 or garbage. */
    uint64_t size, metadata_offset;
    int64_t start_ns, start_ticks; /* Together, the chunk's identity. */
    int64_t duration_ns, ticks_per_second;
};

/* Safe against a writer that is updating the header. Fails on what no writer leaves: a wrong signature or version. */
bool jfr_header_read(const struct byte_source *source, uint64_t offset, struct jfr_header *header, struct error *err);
/* Whether the input starts like a recording. jfr_header_read() checks the rest of the header. */
bool jfr_sniff(const struct format_probe *probe);
/* Whether a chunk starts at `offset`. */
bool jfr_header_is_at(const struct byte_source *source, uint64_t offset);

static inline bool jfr_header_same_chunk(const struct jfr_header *a, const struct jfr_header *b)
{
    return a->start_ns == b->start_ns && a->start_ticks == b->start_ticks;
}

/* decoders/pprof/decoder.h: visits the fields of an uncompressed profile.proto in file order.
 *
 * It checks the wire format only; what the ids refer to is the caller's concern. Its only memory is a few arrays that
 * grow to the largest field seen and are kept across resets, so a field costs no allocation. */
#pragma once

#include "core/arena.h"
#include "decoders/pprof/fields.h"

#define PPROF_FILTER(tag) (UINT32_C(1) << (tag))
/* Every field, with locations in full. PPROF_FILTER(PPROF_FAST_LOCATION) asks for the fast form instead. */
#define PPROF_FILTER_ALL (PPROF_FILTER(PPROF_FAST_LOCATION) - PPROF_FILTER(PPROF_SAMPLE_TYPE))

struct wire_cursor {
    const uint8_t *next, *end;
    const char *failure; /* Once set, every read yields 0. */
};

/* Start with {.arena = arena}, then reset. */
struct pprof_decoder {
    struct arena *arena;
    const uint8_t *input;
    uint32_t filter;
    size_t field_offset; /* Of the field that was returned last, or that failed. */
    struct wire_cursor in, packed_comments;
    ARRAY(uint64_t) ids;
    ARRAY(int64_t) values;
    ARRAY(struct pprof_label) labels;
    ARRAY(struct pprof_line) lines;
};

/* Borrows `input`. Fields outside `filter` are stepped over without being decoded. */
void pprof_decoder_reset(struct pprof_decoder *decoder, struct bytes input, uint32_t filter);
/* False at the end, and on failure. The arrays in `field` are valid until the next call; its bytes are the input's. */
bool pprof_decoder_next(struct pprof_decoder *decoder, struct pprof_field *field);
/* Whether all is well so far. The message gives the offset. */
bool pprof_decoder_check(const struct pprof_decoder *decoder, struct error *err);

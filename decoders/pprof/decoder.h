/* decoders/pprof/decoder.h: visits the fields of an uncompressed profile.proto in file order.
 *
 * It checks the wire format only; what the ids refer to is the caller's concern. Its only memory is a few arrays that
 * grow to the largest field seen and are kept across resets, so a field costs no allocation. */
#pragma once

#include "core/arena.h"
#include "decoders/pprof/fields.h"

/* A filter is the set of the tags that the caller wants, joined with `|`. */
#define PPROF_FILTER(tag) (UINT32_C(1) << (tag))
/* This filter has every field, with locations in full. Add PPROF_FILTER(PPROF_FAST_LOCATION) for the fast form. */
#define PPROF_FILTER_ALL (PPROF_FILTER(PPROF_FAST_LOCATION) - PPROF_FILTER(PPROF_SAMPLE_TYPE))

struct wire_cursor {
    const uint8_t *next, *end;
    const char *failure; /* It says what was wrong. Once it is set, every read yields 0. */
};

/* Start with {.arena = arena}, and then call pprof_decoder_reset(). A decoder serves one thread at a time. */
struct pprof_decoder {
    struct arena *arena;
    const uint8_t *input;
    uint32_t filter;
    size_t field_offset; /* The field that was returned last, or that failed, starts here in the input. */
    struct wire_cursor in, packed_comments;
    ARRAY(uint64_t) ids;
    ARRAY(int64_t) values;
    ARRAY(struct pprof_label) labels;
    ARRAY(struct pprof_line) lines;
};

/* Borrows `input`. Fields outside `filter` are stepped over without being decoded. */
void pprof_decoder_reset(struct pprof_decoder *decoder, struct bytes input, uint32_t filter);
/* Returns false at the end and on failure; pprof_decoder_check() tells which. The arrays in `field` are valid until the
 * next call. Its bytes point into the input. */
bool pprof_decoder_next(struct pprof_decoder *decoder, struct pprof_field *field);
/* Returns false if the input was malformed or the arena has failed. The message gives the offset of a bad field. */
bool pprof_decoder_check(const struct pprof_decoder *decoder, struct error *err);

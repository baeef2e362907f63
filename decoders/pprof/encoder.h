/* decoders/pprof/encoder.h: writes profile.proto one top-level field at a time, in any order. */
#pragma once

#include "core/string_table.h"
#include "decoders/pprof/fields.h"

/* Start with {.arena = arena}, and ask arena_check() at the end. Between fields the caller may take the bytes of `out`
 * and set its count to 0; the buffer then stays as large as the largest field, and a field costs no allocation. */
struct pprof_encoder {
    struct arena *arena;
    byte_array out;
};

/* Appends a field to `out`. A PPROF_FAST_LOCATION is written from its raw bytes, unchanged. */
void pprof_encode(struct pprof_encoder *encoder, const struct pprof_field *field);
void pprof_encode_number(struct pprof_encoder *encoder, enum pprof_tag tag, int64_t number);
/* Appends a sample type or the period type, and adds its name and unit to `strings`. */
void pprof_encode_type(struct pprof_encoder *encoder, enum pprof_tag tag, struct string_table *strings,
                       const char *name, const char *unit);
/* Appends the string table. Call it last, when no more strings will be added. */
void pprof_encode_strings(struct pprof_encoder *encoder, const struct string_table *strings);

/* decoders/pprof/short_varints.h: decodes packed varints of up to three bytes, eight bytes at a time. Most of a profile
 * is such ids, of mixed lengths, which no branch predictor can foresee. */
#pragma once

#include "core/bytes.h"

#define SHORT_VARINTS_BEFORE 3 /* The bytes that it reads before its input. The last of them must be below 0x80. */
#define SHORT_VARINTS_AFTER 8  /* Those that it reads after its input, and the items that it writes after the last. */

/* Returns how many there are. 0 if one is longer or cut short, or if this processor has no such instructions. */
size_t short_varints_decode(struct bytes input, uint64_t *out);

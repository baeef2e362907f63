/* decoders/jfr/encodings.h: JFR's string encodings, to UTF-8. */
#pragma once

#include "core/arena.h"
#include "decoders/jfr/cursor.h"

/* Appends a string that is written in place, without checking that it is valid, and no more of it than a name can hold.
 * A null string appends nothing. A reference fails the cursor. */
void jfr_string_read(struct cursor *in, struct arena *arena, byte_array *out);

/* sources/jfr/check_chunk.h: the part of `stackwell check` that looks into a recording, wherever that is. It blocks. */
#pragma once

#include "core/byte_source.h"

/* The newest file is often still empty or pending, so a few are tried. */
#define JFR_FILES_TO_TRY 3

/* What the recordings that were tried have shown. Start with all zeros. */
struct jfr_finding {
    bool is_readable; /* The last chunk that reached the decoder was valid. */
    bool is_pending;  /* The last file is empty, or its first chunk cannot be read yet. */
    bool is_from_jdk; /* The JDK's own recorder wrote the last valid chunk. */
    bool has_time;    /* Some chunk has samples of CPU or wall time. */
    bool has_said_settings;
};

/* Decodes the first chunk, and prints its events under `name`. For the first valid one, it also prints what the JVM's
 * settings leave out. */
bool jfr_check_first_chunk(const char *name, const struct byte_source *source, struct jfr_finding *finding,
                           struct error *err);

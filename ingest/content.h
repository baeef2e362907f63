/* ingest/content.h: input with its compression taken off, and its format known. Calls block. */
#pragma once

#include "core/files.h"
#include "decoders/format.h"
#include "decoders/options.h"
#include "decoders/snapshot.h"

#define CONTENT_MAX_LAYERS 2
#define CONTENT_HASH_BYTES 33

/* It must not move while it is open. */
struct content {
    const struct byte_source *source;
    enum format format;      /* Not that of a compression. */
    const char *compression; /* The outermost, or NULL. */
    bool cut_short;          /* The compressed data ends early. */
    size_t limit_bytes;
    struct spool layers[CONTENT_MAX_LAYERS];
};

/* Borrows `raw`. A profile may have `limit_bytes`; a recording, which is not held in memory, far more.
 * Call content_close() even if this fails. */
bool content_open(struct content *content, const struct byte_source *raw, size_t limit_bytes, struct error *err);
void content_close(struct content *content);
/* Decodes content that is not a recording. `hash`, unless NULL, gets text that identifies it. */
bool content_read_snapshot(const struct content *content, const struct decode_options *options,
                           const struct origin *origin, struct arena *arena, struct snapshot *snapshot,
                           char hash[CONTENT_HASH_BYTES], struct error *err);

/* ingest/extra_events.h: warns of a JFR type that a user has asked for, but that the recordings cannot give: it does
 * not exist, or it has no stack. A feed warns once for each name. The calls serve the feed's thread. */
#pragma once

#include "decoders/jfr/chunk.h"
#include "ingest/pipeline.h"

/* Notes what a chunk shows of the feed's extra events. `profile` is what the last read of `chunk` gave. */
void extra_events_note_chunk(struct feed *feed, const struct jfr_chunk *chunk, const struct jfr_header *header,
                             const struct profile *profile);
/* Logs what has been noted since the previous call. Call it once all recordings at hand have been read, because any of
 * them may be the one that has the type. */
void extra_events_warn(struct feed *feed);

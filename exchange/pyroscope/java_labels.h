/* exchange/pyroscope/java_labels.h: reads the part "labels" of the form that Pyroscope's Java SDK posts. */
#pragma once

#include "core/byte_source.h"
#include "decoders/jfr/contexts.h"

/* `part` may be compressed. The result lives in `arena`. Returns NULL on failure. It blocks if the source does. */
const struct jfr_contexts *java_labels_read(const struct byte_source *part, struct arena *arena, struct error *err);

/* decoders/format.h: tells formats apart by content. A file's name says nothing. */
#pragma once

#include "core/byte_source.h"

enum format { FORMAT_GZIP, FORMAT_ZSTD, FORMAT_JFR, FORMAT_LEGACY, FORMAT_FOLDED, FORMAT_PPROF };

/* Refuses input that is empty or foreign, and says what it looks like. pprof has no signature, so FORMAT_PPROF only
 * means that it may be one. */
bool format_detect(const struct byte_source *source, enum format *format, struct error *err);
/* Whether it starts like text, and not like a protocol buffer or compressed data. */
bool format_is_text(const struct byte_source *source);

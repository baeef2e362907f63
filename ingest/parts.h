/* ingest/parts.h: stores an input that has many snapshots, as OTLP does. This header is private to ingest/. */
#pragma once

#include "ingest/content.h"
#include "ingest/ingest.h"

/* A part that is refused does not stop the others. It fails the input in the end, unless that has `refuse_part`. */
bool parts_store(struct feed *feed, struct input *input, const struct content *content);

/* exchange/pyroscope/sent_labels.h: the labels under which a stored series is forwarded. Callable from any thread. */
#pragma once

#include "core/labels.h"
#include "exchange/pyroscope/codec.h"

/* This label holds, as a JSON object, the labels that would exceed Pyroscope's limit on their number. */
#define MORE_LABELS "more_labels"

/* Sets the labels of `series`, in `arena`. `name` is the first part of its profile type. A failure to allocate is left
 * in the arena. */
void sent_labels_set(Pyro__PushedSeries *series, const char *name, const struct origin *origin, struct arena *arena);

/* tests/faults/fake_pusher.h: simulates a steady process whose pushes have equal bytes. */
#pragma once

#include "ingest/pipeline.h"

/* Pushes one profile several times, with or without a time. Fails the test unless each push is stored if it has no
 * time, and only the first if it has one. The disk must work. */
void fake_pusher_repeat(struct pipeline *pipeline, const char *database);

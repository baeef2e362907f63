/* tests/faults/fake_lists.h: simulates two lists of targets for discovery, one in a folder and one at a URL, which
 * change, break and come back. It checks what the daemon makes of them. */
#pragma once

#include "core/arena.h"
#include "remote/http_client.h"

/* Starts both lists, with no targets. The files go under `folder`, and their paths live in `arena`. */
void fake_lists_reset(const char *folder, struct arena *arena);
/* Returns the items of the configuration's `targets` that follow the lists. */
const char *fake_lists_config(void);
/* Gives one list other targets, in one of the forms that Prometheus reads. That ends its fault, if it has one. */
void fake_lists_change(void);
/* Makes one list malformed, or puts it out of reach. */
void fake_lists_break(void);
/* Completes the request and returns true if it is for a list, or for a listed target. Those targets are all down. */
bool fake_lists_answer(struct http_request *request);

/* Call this when a daemon starts, because it remembers no list. */
void fake_lists_note_start(void);
/* Call this after the daemon was paused. As after a step of the clock, a gap is behind until it is next written. */
void fake_lists_note_pause(void);
/* Fails the test unless the database keeps the promises that fake_lists.c names. The daemon must have run for the last
 * three seconds with a working disk, and with no change to the lists. */
void fake_lists_check(const char *database);
/* Call this when the database has been replaced or salvaged. */
void fake_lists_note_lost_gaps(void);

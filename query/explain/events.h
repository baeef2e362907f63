/* query/explain/events.h: searches one event of one service for functions that have grown, for a change in everything,
 * and for an instance that differs from its siblings. */
#pragma once

#include "query/explain/finding.h"

/* Adds its findings to the inquiry. If the event is all of `cpu`, it also fills in the subject's load. An event that
 * cannot be compared becomes a blind spot. */
bool search_event(struct inquiry *inquiry, struct subject *subject, const char *event, struct error *err);
/* Fills in the subject's load, for an inquiry that does not search all of `cpu`. */
bool read_load(const struct inquiry *inquiry, struct subject *subject, struct error *err);

/* sources/discovery/outages.h: keeps a `discovery_failed` gap for each time in which one discovery does not work. The
 * gap is stored at once, grows while the outage lasts, and ends with it. Loop thread only. */
#pragma once

#include "sources/source.h"

struct outages;

/* Returns NULL if memory runs out. */
struct outages *outages_new(struct source_context *context);
/* Starts an outage, or counts one more failure in the current one. It copies both strings. */
void outages_fail(struct outages *outages, const char *service, const char *detail);
/* Ends the current outage, if there is one. */
void outages_recover(struct outages *outages);
/* Ends the current outage, makes a last try to store what is not stored, and frees `outages` on a later turn of the
 * loop. */
void outages_close(struct outages *outages);

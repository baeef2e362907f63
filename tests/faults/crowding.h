/* tests/faults/crowding.h: simulates other JFR targets, with so many files that memory is tight and the descriptors for
 * JFR files are all in use. */
#pragma once

#include <stdbool.h>

/* `folder` must exist. The other targets' files are descriptors of it. */
void crowding_begin(const char *folder);
/* Does nothing unless crowding has begun. */
void crowding_end(void);
bool crowding_is_on(void);

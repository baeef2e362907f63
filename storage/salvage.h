/* storage/salvage.h: replaces a corrupt database with a new file that has all that can still be read of it. SQLite
 * cannot delete rows from a damaged b-tree, so there is no repair in place. */
#pragma once

#include "storage/writer.h"

/* The new file needs as much free space as the old one takes. What is lost is logged, and recorded as gaps. If this
 * fails or is killed, the old file stays as it was.
 *
 * The writer's store must be the exclusive one. The call blocks for as long as the copy takes, and meanwhile the tasks
 * of other threads fail at once. The old file is kept beside the new one if `keeps_original`, or if much is lost. */
bool salvage_database(struct writer *writer, bool keeps_original, struct error *err);

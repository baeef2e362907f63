/* storage/upgrade.h: converts the segments of format 1, after storage/migrations.h has changed the schema.
 *
 * Every segment can be read and deleted both before and after its conversion, and keeps its id, its windows and its
 * forwarding cursors. Each step is one transaction, and frees more space than it takes. So the upgrade can run while
 * profiles are stored, and can be interrupted at any point. */
#pragma once

#include "core/sqlite.h"
#include "storage/writer.h"

/* Converts some segments, or drops the old tables once none is left, in a store task. Returns false if there was
 * nothing to do. */
bool store_upgrade_step(struct store *store);
/* Runs all the steps that are left. It blocks. */
bool upgrade_finish(struct writer *writer, struct error *err);

/* Converts one segment, unless that is done already. It is private to this folder. */
void upgrade_segment(struct database *db, int64_t segment_id);

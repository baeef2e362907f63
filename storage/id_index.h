/* storage/id_index.h: says which segments have a span's or a trace's id, so that a report on one request need not read
 * the others. It is private to this folder. Failures are recorded in `db`, or in the arena that is being filled. */
#pragma once

#include "core/attributes.h"
#include "core/sqlite.h"

/* What one row says of some of a segment's strings. */
struct id_index_row {
    unsigned keys; /* This has a bit for span ids and one for trace ids. It is 0 if the strings have neither. */
    struct bytes hashes;
};

/* Makes the row for the strings from `first` on, in `arena`. It does no I/O. */
struct id_index_row id_index_make(const struct string_table *strings, size_t first, struct arena *arena);
/* Stores a row for a segment's strings from `first` on, unless it has no ids. Returns about how many bytes it takes. */
int64_t id_index_save(struct database *db, int64_t segment_id, size_t first, struct id_index_row row);
void id_index_delete(struct database *db, int64_t segment_id);

/* Whether the segment has any id under `key`. */
bool id_index_has_key(struct database *db, int64_t segment_id, const char *key);
/* It is false only if the segment has none of `ids`. It records no failure: what cannot be read may have them. */
bool id_index_may_have(struct database *db, int64_t segment_id, const struct wanted_ids *ids);

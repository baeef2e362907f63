/* storage/segment/function_totals.h: the two columns that hold self and cumulative sums by function, and the classes
 * that they share with the overview. They are private to the block codec.
 *
 * A sealed block has a digest, which repeats its samples, so that `top` need not decode the stacks. A thinned block has
 * cut totals instead, which are what its functions have lost where stacks were cut short.
 *
 * A class is windows of one event, kind, unit and period. It is summed as a whole, so its sums serve only a request
 * that selects all of its windows. */
#pragma once

#include "storage/segment/columns.h"

/* A class's number must be a varint of one byte. */
#define MAX_CLASSES 127

struct classes {
    uint8_t *of_window; /* This has each window's class, numbered from 1, or 0 for none. */
    size_t count;
};

/* Makes as few classes as possible, or with `by_series`, keeps the series apart. A window gets no class if it is idle,
 * or if there are too many. Unless they are thinned, neither do the windows of a metric or a lifetime counter. The
 * result has no array if the arena fails. */
struct classes classes_make(const struct profile *profile, bool by_series, struct arena *arena);

/* Appends the totals of the next class to a column that starts with `of_window`. `sums` and `string_ids` have an item
 * for each of the profile's `count` strings. The latter gives its id in the block. A failure shows in `arena`. */
void function_totals_put(const struct function_sums *sums, const uint32_t *string_ids, size_t count,
                         struct arena *arena, byte_array *column);
/* Writes the whole column for the `function_totals` of a thinned profile. */
void cut_totals_encode(const struct profile *profile, const uint32_t *string_ids, struct arena *arena,
                       byte_array *column);

/* In the rest of this header, `windows` gives the profile's id for each of the block's windows, or NO_ID if it is not
 * selected. A column that is not valid is left failed. */

/* How a request meets the classes of a block. Both arrays are indexed by the class's number. */
struct class_selection {
    uint32_t examples[MAX_CLASSES + 1]; /* This is a selected window of the class that is not idle, or NO_ID. */
    bool is_left_out[MAX_CLASSES + 1];  /* Some window of the class is not selected. */
};

/* Reads the classes with which a column starts. */
struct class_selection classes_read(struct column_reader *column, const id_array *windows,
                                    const struct profile *profile);
/* Returns the class of each of the profile's windows, in `arena`, if they are exactly the windows of some classes.
 * Otherwise it returns NULL. */
const uint8_t *classes_of_selection(struct column_reader column, const id_array *windows, const struct profile *profile,
                                    struct arena *arena);
/* Adds the sums of the classes that are wholly selected to the profile's `function_totals`. `strings` gives the
 * profile's id for each of the block's strings. */
void function_totals_decode(struct column_reader *column, const id_array *windows, const id_array *strings,
                            struct profile *profile);

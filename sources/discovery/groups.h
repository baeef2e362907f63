/* sources/discovery/groups.h: reads a list of target groups in JSON or YAML, one group at a time, so that a long list
 * is never in memory whole. Calls block. */
#pragma once

#include <jansson.h>

#include "core/byte_source.h"
#include "core/error.h"

/* The largest file or reply. */
#define LIST_MAX_BYTES (128 * MIB)
/* These bound one group. Jansson holds it in memory that no arena counts. */
#define GROUP_MAX_BYTES (4 * MIB)
#define GROUP_MAX_VALUES 100000

struct group_reader {
    const struct byte_source *source;
    /* Gets each item of the list, which it borrows, and which may be any value. Its strings are valid UTF-8 with no
     * NUL. YAML gives every scalar but null as a string. Reading ends if this fails. */
    bool (*on_group)(struct group_reader *reader, json_t *group, struct error *err);
    size_t line;             /* The line on which the group starts, from 1. After a failure, it is the line at fault. */
    bool has_more_documents; /* The text has a second YAML document with something in it, which was not read. */
};

/* The text must be a JSON array. */
bool groups_read_json(struct group_reader *reader, struct error *err);
/* The text must be a YAML sequence, or null, or nothing. */
bool groups_read_yaml(struct group_reader *reader, struct error *err);

static inline bool group_check_size(size_t bytes, size_t values, struct error *err)
{
    return (bytes <= GROUP_MAX_BYTES && values <= GROUP_MAX_VALUES) ||
           error_set(err, ERROR_LIMIT, "a group is larger than the limit of %zu MiB and %d values",
                     GROUP_MAX_BYTES / MIB, GROUP_MAX_VALUES);
}

/* report/catalog.h: which services, events and times exist. */
#pragma once

#include <stdio.h>

#include "core/profile.h"

struct catalog_key {
    uint32_t service, event;
};

struct catalog_entry {
    struct catalog_key key;
    const char *service, *event;
    int64_t first_ms, last_ms;
};

typedef ARRAY(struct catalog_entry) catalog_entry_array;

/* One entry for each service and event that has data, in order of name. It borrows from `catalog`. */
catalog_entry_array catalog_entries(const struct profile *catalog, struct arena *arena);
/* Says that a selection is empty, and what could be selected. */
void catalog_explain_empty(const struct profile *catalog, FILE *out);
/* Every series, with its labels and times. */
void catalog_write_json(const struct profile *catalog, FILE *out);

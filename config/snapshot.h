/* config/snapshot.h: a configuration, kept for as long as any of its targets runs. Loop thread only. */
#pragma once

#include "config/config.h"

struct roster {
    struct config config;
    struct roster *parent; /* Whose strings it borrows, or NULL. */
    size_t refs;
};

/* With the defaults, and one reference. NULL if memory runs out. */
struct roster *roster_new(struct roster *parent);
/* These accept NULL. */
struct roster *roster_ref(struct roster *roster);
void roster_unref(struct roster *roster);

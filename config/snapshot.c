#include "config/snapshot.h"

#include <stdlib.h>

struct roster *roster_new(struct roster *parent)
{
    struct roster *roster = malloc(sizeof *roster);

    if (!roster)
        return NULL;
    *roster = (struct roster){.parent = roster_ref(parent), .refs = 1};
    config_init(&roster->config);
    return roster;
}

struct roster *roster_ref(struct roster *roster)
{
    if (roster)
        roster->refs++;
    return roster;
}

void roster_unref(struct roster *roster)
{
    while (roster && --roster->refs == 0) {
        struct roster *parent = roster->parent;
        config_release(&roster->config);
        free(roster);
        roster = parent;
    }
}

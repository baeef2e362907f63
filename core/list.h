/* core/list.h: a doubly linked list whose links are members of its items, so adding and removing never fail. Use
 * CONTAINER_OF to get from a link to its item. A list or a link that is all zeros is empty. */
#pragma once

#include <assert.h>
#include <stddef.h>

struct list_link {
    struct list *list; /* It is NULL while the item is in no list. */
    struct list_link *previous, *next;
};

struct list {
    struct list_link *first, *last;
};

static inline void list_append(struct list *list, struct list_link *link)
{
    assert(!link->list);
    *link = (struct list_link){list, list->last, NULL};
    *(list->last ? &list->last->next : &list->first) = link;
    list->last = link;
}

/* Does nothing to a link that is in no list. */
static inline void list_remove(struct list_link *link)
{
    if (!link->list)
        return;
    *(link->previous ? &link->previous->next : &link->list->first) = link->next;
    *(link->next ? &link->next->previous : &link->list->last) = link->previous;
    *link = (struct list_link){0};
}

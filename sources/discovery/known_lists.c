/* sources/discovery/known_lists.c: a text is read twice if it has changed: once for its hash, and once to parse it. So
 * it never has to be in memory. */
#include "sources/discovery/known_lists.h"

#include <stdlib.h>
#include <xxhash.h>

#include "core/log.h"
#include "core/threads.h"
#include "sources/discovery/groups.h"

/* All the listings of one discovery may take this much. */
#define LISTINGS_MAX_BYTES (16 * MIB)

/* Returns the place of the first list whose name is not before `name`. */
static size_t place_of(const struct known_lists *lists, const char *name)
{
    size_t low = 0, high = lists->all.count;

    while (low < high) {
        size_t middle = (low + high) / 2;
        if (strcmp(lists->all.items[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct known_list *known_lists_find(struct known_lists *lists, const char *name)
{
    size_t place = place_of(lists, name);

    return place < lists->all.count && strcmp(lists->all.items[place].name, name) == 0 ? &lists->all.items[place]
                                                                                       : NULL;
}

struct known_list *known_lists_add(struct known_lists *lists, const char *name)
{
    struct known_list *list = known_lists_find(lists, name);

    if (list)
        return list;
    lists->arena.failure = ARENA_OK; /* An earlier failure has left the array as it was. */
    char *copy = strdup(name);
    if (!copy || !array_reserve(&lists->arena, &lists->all, 1)) {
        free(copy);
        error_format(&lists->failure, ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    size_t place = place_of(lists, name);
    list = &lists->all.items[place];
    memmove(list + 1, list, (lists->all.count++ - place) * sizeof *list);
    *list = (struct known_list){copy, .is_wanted = true};
    return list;
}

static bool hash_text(const struct byte_source *text, uint64_t *hash, struct error *err)
{
    uint8_t block[64 * KIB];

    *hash = 1;
    if (text->size > LIST_MAX_BYTES) /* It will be refused unread. */
        return true;
    for (uint64_t offset = 0; offset < text->size; offset += sizeof block) {
        size_t size = MIN(sizeof block, text->size - offset);
        if (!text->read(text, offset, block, size, err))
            return false;
        *hash = XXH3_64bits_withSeed(block, size, *hash);
    }
    return true;
}

static size_t room_for(const struct known_lists *lists, const struct known_list *list)
{
    size_t others_bytes = 0;

    for (const struct known_list *other = lists->all.items; other < lists->all.items + lists->all.count; other++)
        others_bytes += other == list ? 0 : other->listing.arena.used_bytes;
    return LISTINGS_MAX_BYTES - MIN(others_bytes, LISTINGS_MAX_BYTES - 1);
}

void known_list_fail(struct known_list *list, const struct error *cause)
{
    list->failure = *cause;
    list->text_hash = 0;
    list->is_settled = false;
}

void known_lists_update(struct known_lists *lists, struct known_list *list, const struct byte_source *text,
                        bool expects_json)
{
    struct listing listing = {0};
    struct error err;
    uint64_t hash;

    ASSERT_MAY_BLOCK();
    if (!hash_text(text, &hash, &err)) {
        error_prepend(&err, "%s", list->name);
        known_list_fail(list, &err);
        return;
    }
    if (hash == list->text_hash)
        return;
    struct listing_request request = {list->name, text, expects_json, room_for(lists, list), &lists->cancelled};
    if (!listing_read(&listing, &request, &err)) {
        known_list_fail(list, &err);
        list->text_hash = error_is_about_input(&err) ? hash : 0;
        return;
    }
    /* Often only labels that are dropped have changed, and then the targets need not be made again. */
    lists->has_changed |= !bytes_equal(byte_array_view(&listing.strings), byte_array_view(&list->listing.strings));
    listing_release(&list->listing);
    list->listing = listing;
    list->text_hash = hash;
    list->failure = (struct error){0};
}

static void release_list(struct known_list *list)
{
    listing_release(&list->listing);
    free(list->name);
}

void known_lists_sweep(struct known_lists *lists)
{
    size_t kept_count = 0;
    bool has_lost_targets = false;

    for (size_t i = 0; i < lists->all.count; i++) {
        struct known_list *list = &lists->all.items[i];
        if (list->is_wanted) {
            lists->all.items[kept_count++] = *list;
            continue;
        }
        if (list->listing.address_count && !has_lost_targets) /* One line is enough when a whole folder has gone. */
            log_info("%s is gone, so its targets are removed", list->name);
        has_lost_targets |= list->listing.address_count > 0;
        release_list(list);
    }
    lists->all.count = kept_count;
    lists->has_changed |= has_lost_targets;
    /* A text that was over the limit may fit now. */
    for (size_t i = 0; has_lost_targets && i < kept_count; i++)
        if (lists->all.items[i].failure.kind == ERROR_LIMIT)
            known_list_fail(&lists->all.items[i], &lists->all.items[i].failure);
}

void known_lists_release(struct known_lists *lists)
{
    for (size_t i = 0; i < lists->all.count; i++)
        release_list(&lists->all.items[i]);
    arena_release(&lists->arena);
}

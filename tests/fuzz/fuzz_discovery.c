/* tests/fuzz/fuzz_discovery.c: the input is a discovered list of targets, in JSON or YAML. It is read and made into
 * targets, of which one is then copied as a running target is. */
#include "config/fingerprint.h"
#include "sources/discovery/groups.h"
#include "sources/discovery/target_copy.h"
#include "sources/discovery/target_list.h"
#include "tests/fuzz/fuzz.h"

struct gatherer {
    struct group_reader reader;
    json_t *groups;
};

static bool gather(struct group_reader *reader, json_t *group, struct error *err)
{
    return json_array_append(CONTAINER_OF(reader, struct gatherer, reader)->groups, group) == 0;
}

/* An array that Jansson reads whole must be the same when it is read one item at a time. */
static void compare_with_whole(struct bytes text, const struct byte_source *source)
{
    json_t *whole = json_loadb((const char *)text.data, text.size, 0, NULL);
    struct gatherer gatherer = {{source, gather}, json_array()};
    struct error err;

    /* Jansson lets a NUL pass after a number or a word, although it is not JSON. */
    if (json_is_array(whole) && !memchr(text.data, '\0', text.size))
        REQUIRE(groups_read_json(&gatherer.reader, &err) && json_equal(whole, gatherer.groups));
    json_decref(gatherer.groups);
    json_decref(whole);
}

/* The copy of the last target must be whole when its list is gone. */
static void make_targets(const struct listing *listing)
{
    static const struct target_config pattern = {.origin.labels = "{\"env\":\"test\"}"};
    struct target_list *list = target_list_new(NULL);
    struct omissions omissions = {0};
    struct error err;

    REQUIRE(list && target_list_add_listing(list, &pattern, "list", listing, &omissions, &err));
    REQUIRE(list->all.count <= listing->address_count);
    REQUIRE(list->all.count || !listing->address_count || omissions.count);
    const struct target_config *target = list->all.count ? &list->all.items[list->all.count - 1] : NULL;
    struct config_snapshot *own = target ? target_retain(&target, list->snapshot) : NULL;
    config_snapshot_unref(list->snapshot);
    if (!target)
        return;
    REQUIRE(own && target->fingerprint == settings_fingerprint(target_keys, target, target->has_own_instance));
    REQUIRE(target->identity == target_identity(target->origin.service, target->origin.instance, target->source));
    config_snapshot_unref(own);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct memory_source text = memory_source_of((struct bytes){data, size});
    struct listing_request request = {"list", &text.source, .expects_json = size % 2, .limit_bytes = MIB};
    struct listing listing = {0};
    struct error err;

    compare_with_whole((struct bytes){data, size}, &text.source);
    if (fuzz_accepts(listing_read(&listing, &request, &err), &err))
        make_targets(&listing);
    listing_release(&listing);
    return 0;
}

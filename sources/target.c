/* sources/target.c: the keys that all targets share, and the validation that all go through.
 *
 * Each source type has one key that gives its address, such as `pprof` or `jfr`. The one that a target has decides its
 * type, and the type then validates the rest. The fingerprint is taken last, from the table of keys, so a default that
 * is spelt out does not count as a change. */
#include "sources/target.h"

#include <unistd.h>
#include <xxhash.h>

#include "config/fingerprint.h"
#include "core/attributes.h"
#include "core/text.h"
#include "sources/source.h"

#define SHORTEST_INTERVAL_MS 100

static const struct key *keys_of_source_type(size_t index)
{
    return index < source_type_count ? source_types[index]->keys : NULL;
}

#define AT(member) offsetof(struct target_config, member)
const struct key target_keys[] = {
    {"service", KEY_NAME, AT(origin.service)},
    {"instance", KEY_NAME, AT(origin.instance)},
    {"labels", KEY_LABELS, AT(origin.labels)},
    {"interval", KEY_DURATION, AT(interval_ms)},
    {"timeout", KEY_DURATION, AT(timeout_ms)},
    {"max_response_size", KEY_SIZE, AT(max_response_bytes), KIB},
    {"max_stack_depth", KEY_INTEGER, AT(max_stack_depth), 1, STACK_MAX_DEPTH},
    {"attributes", KEY_ATTRIBUTE_KEYS, AT(attributes), 0, ATTRIBUTES_MAX_REQUESTED},
    {"source types", KEY_GROUP, .each_table = keys_of_source_type},
    {"HTTP", KEY_GROUP, AT(http), .keys = http_settings_keys},
    {"discovery types", KEY_GROUP, AT(discoveries), .each_table = keys_of_discovery_type},
    {0},
};

const char *target_host_name(struct arena *arena)
{
    char name[256] = "localhost";

    gethostname(name, sizeof name - 1);
    return arena_printf(arena, "%s", name);
}

void target_set_url(struct target_config *target, const struct url *url, struct arena *arena)
{
    const char *socket = target->http.unix_socket;

    /* Behind a socket the URL's host means nothing, so the socket's path stands in its place. */
    target->source =
        socket ? arena_printf(arena, "unix:%s%s", socket, strcmp(url->path, "/") == 0 ? "" : url->path) : url->shown;
    if (!target->origin.instance)
        target->origin.instance = url->host_and_port && !socket ? url->host_and_port : target_host_name(arena);
}

void target_set_path(struct target_config *target, const char *path, struct arena *arena)
{
    target_set_url(target, &(struct url){.shown = path, .path = "/"}, arena);
}

static uint64_t hash_text(const char *text, uint64_t seed)
{
    return XXH3_64bits_withSeed(text, strlen(text) + 1, seed);
}

/* Final slashes do not count, and nor does the path at which Go serves its profiles by default. */
uint64_t target_identity(const char *service, const char *instance, const char *source)
{
    static const char default_path[] = "/debug/pprof";
    size_t length = strlen(source), default_length = strlen(default_path);

    while (length > 1 && source[length - 1] == '/')
        length--;
    if (length > default_length && strncmp(source + length - default_length, default_path, default_length) == 0)
        length -= default_length;
    return XXH3_64bits_withSeed(source, length, hash_text(instance, hash_text(service, 0)));
}

/* The value of the type's first key, which gives its address. It is NULL if the target does not have that key. */
static const char *address_for(const struct source_type *type, const struct target_config *target)
{
    return *(const char *const *)((const char *)target + type->keys[0].offset);
}

static bool choose_type(struct target_config *target, struct error *err)
{
    char examples[128] = "";
    size_t match_count = 0;

    for (size_t i = 0; i < source_type_count; i++) {
        const struct source_type *type = source_types[i];
        const char *address = address_for(type, target);
        if (address && (!type->accepts || type->accepts(address))) {
            target->type = type;
            match_count++;
        }
        if (type->example)
            text_join(examples, sizeof examples, " or ", type->example);
    }
    return match_count == 1 || error_set(err, ERROR_INPUT, "a target needs either %s", examples);
}

/* Fails if the target has a key from `keys`, which belong to another type. The message lists them all. */
static bool refuse_keys(const struct target_config *target, const struct key *keys, struct error *err)
{
    char names[256] = "";
    bool has_any = false;

    for (const struct key *key = keys + 1; key->name; key++) {
        has_any |= settings_has_value(key, target);
        text_join(names, sizeof names, key[1].name ? ", " : " and ", key->name);
    }
    return !has_any || error_set(err, ERROR_INPUT, "%s are for %s targets", names, keys[0].name);
}

static bool complete_target(struct target_config *target, struct arena *arena, struct error *err)
{
    if (!choose_type(target, err))
        return false;
    if (!target->origin.service)
        return error_set(err, ERROR_INPUT, "a target needs service: NAME");
    if (!target->interval_ms)
        target->interval_ms = DEFAULT_INTERVAL_MS;
    if (target->interval_ms < SHORTEST_INTERVAL_MS || target->interval_ms > HOUR_MS)
        return error_set(err, ERROR_INPUT, "interval: it must be from 100ms to 1h");
    for (size_t i = 0; i < source_type_count; i++)
        if (source_types[i]->keys != target->type->keys && !refuse_keys(target, source_types[i]->keys, err))
            return false;
    if (!target->origin.labels)
        target->origin.labels = LABELS_NONE;
    target->has_own_instance = target->origin.instance != NULL;
    if (!target->type->validate(target, arena, err) || !http_settings_check(&target->http, err))
        return false;

    target->identity = target_identity(target->origin.service, target->origin.instance, target->source);
    /* Whether the instance was given changes what a source does, but no longer shows in the key's value. */
    target->fingerprint = settings_fingerprint(target_keys, target, target->has_own_instance);
    if (target->process.pid)
        target->fingerprint ^=
            XXH3_64bits_withSeed(&target->process, sizeof target->process, target->http.process_socket.inode);
    return true;
}

const struct target_config *target_list_find(const struct target_list *list, uint64_t identity)
{
    uint32_t id = table_find(&list->identities, &identity);

    return id < list->all.count ? &list->all.items[id] : NULL;
}

bool target_list_add(struct target_list *list, struct target_config target, struct error *err)
{
    struct arena *arena = &list->snapshot->arena;

    if (list->all.count == CONFIG_MAX_TARGETS)
        return error_set(err, ERROR_INPUT, "there are more than %d targets", CONFIG_MAX_TARGETS);
    if (!complete_target(&target, arena, err))
        return false;
    /* A target's id is its place in `all`, so only a repeat gets the id of a place that is taken. */
    if (table_intern(arena, &list->identities, &target.identity) < list->all.count)
        return list->skips_repeats || error_set(err, ERROR_INPUT,
                                                "service %s has the target %s twice, which would count it "
                                                "twice; remove one, or give it another service",
                                                target.origin.service, target.source);
    array_add(arena, &list->all, target);
    return arena_check(arena, err);
}

bool target_check_pattern(struct target_config pattern, struct error *err)
{
    struct arena scratch = {0};

    if (!pattern.pprof.address)
        pattern.pprof.address = "localhost";
    pattern.origin.service = DEFAULT_SERVICE;
    bool ok = complete_target(&pattern, &scratch, err);
    arena_release(&scratch);
    return ok;
}

static bool add_pattern(struct target_list *list, const struct target_config *item, struct arena *arena,
                        struct error *err)
{
    struct target_config *pattern = arena_array(arena, 1, sizeof *pattern);

    if (!pattern)
        return arena_error(arena, err);
    if (item->jfr.address || (item->pprof.symbols && strcmp(item->pprof.symbols, "off") != 0))
        return error_set(err, ERROR_INPUT, "targets that are discovered can have no jfr, and no one URL for symbols");
    if (list->discoveries.count + item->discoveries.count > CONFIG_MAX_DISCOVERIES)
        return error_set(err, ERROR_INPUT, "there are more than %d lists to discover", CONFIG_MAX_DISCOVERIES);
    *pattern = *item;
    pattern->discoveries = (discovery_config_array){0};
    if (!target_check_pattern(*pattern, err))
        return false;
    for (size_t i = 0; i < item->discoveries.count; i++) {
        struct discovery_config discovery = item->discoveries.items[i];
        discovery.pattern = pattern;
        array_add(arena, &list->discoveries, discovery);
    }
    return true;
}

static bool add_item(void *list, void *item, struct arena *arena, struct error *err)
{
    const struct target_config *target = item;

    return target->discoveries.count ? add_pattern(list, target, arena, err) : target_list_add(list, *target, err);
}

const struct item_type target_items = {sizeof(struct target_config), .example = "service: NAME", .may_be_null = true,
                                       .add = add_item};

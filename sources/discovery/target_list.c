/* sources/discovery/target_list.c: each group of the list starts as a copy of the pattern. Its labels are applied to
 * that copy, and then each of its addresses takes the place of the host in the pattern's URL. */
#include "sources/discovery/target_list.h"

#include "core/text.h"

/* The state of one call of target_list_add_listing(). */
struct maker {
    struct target_list *list;
    const char *name;
    struct omissions *omissions;
    const char *next; /* This is the next string of the listing. */
    struct url url;   /* This is the pattern's. */
};

struct target_list *target_list_new(struct config_snapshot *parent)
{
    struct config_snapshot *snapshot = config_snapshot_new(parent);
    struct target_list *list = snapshot ? arena_array(&snapshot->arena, 1, sizeof *list) : NULL;

    if (!list) {
        config_snapshot_unref(snapshot);
        return NULL;
    }
    snapshot->is_discovered_list = true;
    *list = (struct target_list){.snapshot = snapshot, .skips_repeats = true};
    return list;
}

void target_list_unref(struct target_list *list)
{
    if (list)
        config_snapshot_unref(list->snapshot);
}

static const char *take_string(struct maker *maker)
{
    const char *text = maker->next;

    maker->next += strlen(text) + 1;
    return text;
}

/* Returns false if `cause` is not the list's fault, which means that memory has run out. */
static bool omit(struct maker *maker, struct error *cause, const char *what, const char *which)
{
    if (!error_is_about_input(cause))
        return false;
    error_prepend(cause, "%s: the %s %.64s is left out", maker->name, what, which);
    omissions_add(maker->omissions, cause);
    return true;
}

/* The label takes the place of the pattern's label of that name. */
static bool set_label(json_t *labels, const char *name, const char *value, struct error *err)
{
    json_object_del(labels, name);
    if (!labels_add(labels, name, value, err))
        return false;
    /* Escapes make a text at most six times as long, so a few short labels need not be written out to be measured. */
    size_t most_bytes = 2;
    const char *key;
    json_t *other;
    json_object_foreach (labels, key, other) {
        most_bytes += 6 * (strlen(key) + json_string_length(other) + 1);
    }
    if (most_bytes <= TEXT_MAX_BYTES || json_dumpb(labels, NULL, 0, JSON_COMPACT) <= TEXT_MAX_BYTES)
        return true;
    json_object_del(labels, name);
    return error_set(err, ERROR_LIMIT, "the labels together are longer than %zu bytes", TEXT_MAX_BYTES);
}

/* Takes the labels of the next group from the listing. A few of them have a meaning of their own. */
static bool apply_labels(struct maker *maker, struct target_config *target, const char **scheme, struct error *err)
{
    struct arena *arena = &maker->list->snapshot->arena;
    json_t *labels = labels_parse(target->origin.labels ? target->origin.labels : LABELS_NONE);
    const char *job = NULL;
    bool ok = labels || error_set(err, ERROR_SYSTEM, "out of memory");

    for (const char *name; ok && *(name = take_string(maker));) {
        const char *value = take_string(maker);
        struct error ignored;
        if (strcmp(name, "job") == 0 && labels_check_name(value, &ignored))
            job = value;
        if (strcmp(name, "service") == 0 || strcmp(name, "service_name") == 0)
            target->origin.service = arena_printf(arena, "%s", value);
        else if (strcmp(name, "instance") == 0)
            target->origin.instance = arena_printf(arena, "%s", value);
        else if (strcmp(name, "__scheme__") == 0)
            *scheme = value;
        else
            ok = set_label(labels, name, value, err) || omit(maker, err, "label", name);
    }
    job = job ? job : labels_get(labels, "job");
    if (!target->origin.service)
        target->origin.service = *job ? arena_printf(arena, "%s", job) : DEFAULT_SERVICE;
    target->origin.labels = labels_format(arena, labels);
    json_decref(labels);
    return ok && arena_check(arena, err);
}

static bool add_group(struct maker *maker, struct target_config target, struct error *err)
{
    struct arena *arena = &maker->list->snapshot->arena;
    const char *scheme = bytes_start_with(bytes_of(maker->url.whole), "https") ? "https" : "http";

    if (!apply_labels(maker, &target, &scheme, err))
        return false;
    for (const char *address; *(address = take_string(maker));) {
        if (maker->list->all.count < CONFIG_MAX_TARGETS) /* Otherwise it is refused unread. */
            target.pprof.address = arena_printf(arena, "%s://%s%s", scheme, address, maker->url.path);
        if (!target_list_add(maker->list, target, err) && !omit(maker, err, "target", address))
            return false;
    }
    return arena_check(arena, err);
}

bool target_list_add_listing(struct target_list *list, const struct target_config *pattern, const char *name,
                             const struct listing *listing, struct omissions *omissions, struct error *err)
{
    const char *start = (const char *)byte_array_view(&listing->strings).data;
    struct maker maker = {list, name, omissions, start};
    struct arena scratch = {0};
    bool ok = url_parse(pattern->pprof.address ? pattern->pprof.address : "localhost", &scratch, &maker.url, err);

    while (ok && maker.next < start + listing->strings.count)
        ok = add_group(&maker, *pattern, err);
    arena_release(&scratch);
    return ok;
}

/* sources/processes/rules.c: a process is presented to a selector as a set of labels. */
#include "sources/processes/rules.h"

#include <inttypes.h>
#include <pwd.h>

#include "core/selector.h"
#include "core/text.h"

static const char *rule_keys[] = {"service", "runtime",   "executable", "user",     "pid",
                                  "unit",    "container", "pod",        "namespace"};

const char *runtime_name(enum runtime runtime)
{
    return runtime == RUNTIME_JVM ? "jvm" : runtime == RUNTIME_GO ? "go" : "other";
}

const char *process_user_name(const struct process *process, struct arena *arena)
{
    struct passwd entry, *found = NULL;
    char room[4096];

    getpwuid_r((uid_t)process->uid, &entry, room, sizeof room, &found);
    return found ? arena_printf(arena, "%s", found->pw_name) : arena_printf(arena, "%" PRId64, process->uid);
}

static bool is_selector(const char *rule)
{
    return strpbrk(rule, "{=~") != NULL;
}

const char *rule_for_service(const char *service, struct arena *arena)
{
    byte_array quoted = {0};

    if (!is_selector(service))
        return service;
    for (const char *next = service; *next; next++) {
        if (*next == '"' || *next == '\\')
            byte_array_append(arena, &quoted, "\\", 1);
        byte_array_append(arena, &quoted, next, 1);
    }
    return arena_printf(arena, "{service=\"%.*s\"}", (int)quoted.count, byte_array_view(&quoted).data);
}

static bool check_keys(const struct selector *selector, struct error *err)
{
    char known[128] = "";

    for (size_t i = 0; i < COUNT_OF(rule_keys); i++)
        text_join(known, sizeof known, ", ", rule_keys[i]);
    for (size_t i = 0; selector_key(selector, i); i++)
        if (!string_list_has((struct string_list){rule_keys, COUNT_OF(rule_keys)}, selector_key(selector, i)))
            return error_set(err, ERROR_INPUT, "a process has no \"%.64s\"; a rule can test %s",
                             selector_key(selector, i), known);
    return true;
}

bool rules_check(struct string_list rules, struct error *err)
{
    bool ok = true;

    for (size_t i = 0; ok && i < rules.count; i++) {
        if (!is_selector(rules.items[i]))
            continue;
        struct selector *selector = selector_parse(rules.items[i], err);
        ok = selector && check_keys(selector, err);
        selector_free(selector);
    }
    return ok;
}

/* Returns `if_unsure` if a rule cannot be applied. */
static bool any_matches(struct string_list rules, const struct origin *origin, bool if_unsure)
{
    bool matches = false;
    struct error ignored;

    for (size_t i = 0; !matches && i < rules.count; i++) {
        if (!is_selector(rules.items[i])) {
            matches = strcmp(rules.items[i], origin->service) == 0;
            continue;
        }
        struct selector *selector = selector_parse(rules.items[i], &ignored);
        matches = selector && selector_matches(selector, origin);
        if (!selector || !selector_check(selector, &ignored))
            matches = if_unsure;
        selector_free(selector);
    }
    return matches;
}

bool rules_admit(struct string_list include, struct string_list exclude, const struct process *process)
{
    if (!include.count && !exclude.count)
        return true;

    struct arena arena = {0};
    const struct process_place *place = &process->place;
    json_t *labels = json_pack("{ss ss ss ss ss ss ss ss}", "runtime", runtime_name(process->runtime), "executable",
                               process->executable, "user", process_user_name(process, &arena), "pid",
                               arena_printf(&arena, "%" PRId64, process->id.pid), "unit", place->unit, "container",
                               place->container, "pod", place->pod, "namespace", place->pod_namespace);
    struct origin origin = {process->service, "", labels_format(&arena, labels)};
    bool is_admitted = !arena.failure && (!include.count || any_matches(include, &origin, false)) &&
                       !any_matches(exclude, &origin, true);

    json_decref(labels);
    arena_release(&arena);
    return is_admitted;
}

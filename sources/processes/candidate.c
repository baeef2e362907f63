/* sources/processes/candidate.c: the state of a process follows from the helper's facts, the configuration's verdict,
 * and the results of its probes. */
#include "sources/processes/candidate.h"

#include <inttypes.h>

#include "core/text.h"
#include "host/client.h"
#include "sources/processes/rules.h"

const char *const candidate_state_names[] = {
    [STATE_RECORDING] = "recording",     [STATE_SERVES_PPROF] = "serves_pprof", [STATE_CONFIGURED] = "configured",
    [STATE_EXCLUDED] = "excluded",       [STATE_NEEDS_ATTACH] = "needs_attach", [STATE_STARTING] = "starting",
    [STATE_UNAVAILABLE] = "unavailable",
};

struct verdict candidate_judge(const struct process *process, const struct discover_settings *settings,
                               const struct configured_targets *configured)
{
    const struct target_config *target = configured_find(configured, process);
    struct verdict verdict = {VERDICT_CONFIGURED};

    if (target)
        text_printable(verdict.service, sizeof verdict.service, bytes_of(target->origin.service));
    else
        verdict.kind = rules_admit(settings->include, settings->exclude, process) ? VERDICT_WANTED : VERDICT_EXCLUDED;
    return verdict;
}

/* Its sockets */

void candidate_update(struct candidate *candidate, const struct process *process)
{
    uint8_t probes[PROCESS_MAX_LISTENERS] = {0};

    for (size_t i = 0; i < process->listener_count; i++) {
        size_t before = process_listener_index(&candidate->process, process->listeners[i].inode);
        probes[i] = before < candidate->process.listener_count ? candidate->probes[before] : PROBE_UNTRIED;
    }
    memcpy(candidate->probes, probes, sizeof probes);
    candidate->process = *process;
}

const struct listener *candidate_listener(const struct candidate *candidate)
{
    size_t index = process_listener_index(&candidate->process, candidate->chosen_inode);

    return index < candidate->process.listener_count ? &candidate->process.listeners[index] : NULL;
}

bool candidate_wants_probe(const struct candidate *candidate, size_t index)
{
    return candidate->verdict.kind == VERDICT_WANTED && candidate->probes[index] == PROBE_UNTRIED &&
           !candidate_listener(candidate);
}

void candidate_take_probe(struct candidate *candidate, const struct probe *probe, const struct http_request *request)
{
    size_t index = process_listener_index(&candidate->process, probe->settings.process_socket.inode);

    if (index == candidate->process.listener_count)
        return;
    candidate->probes[index] = (uint8_t)probe_judge(probe, request);
    if (candidate->probes[index] == PROBE_UNREACHABLE)
        snprintf(candidate->failure, sizeof candidate->failure, "%s", request->error.message);
}

void candidate_choose_listener(struct candidate *candidate)
{
    for (size_t i = 0; i < candidate->process.listener_count && !candidate_listener(candidate); i++)
        if (candidate->probes[i] == PROBE_SERVES)
            candidate->chosen_inode = candidate->process.listeners[i].inode;
}

/* Its state */

enum candidate_state candidate_state(const struct candidate *candidate)
{
    const struct process *process = &candidate->process;

    if (candidate->verdict.kind != VERDICT_WANTED)
        return candidate->verdict.kind == VERDICT_EXCLUDED ? STATE_EXCLUDED : STATE_CONFIGURED;
    if (*process->repository)
        return STATE_RECORDING;
    if (candidate_listener(candidate))
        return STATE_SERVES_PPROF;
    for (size_t i = 0; i < process->listener_count; i++)
        if (candidate->probes[i] <= PROBE_UNDER_WAY || candidate->probes[i] == PROBE_SERVES)
            return STATE_STARTING;
    if (process->is_starting)
        return STATE_STARTING;
    bool is_hindered = *process->obstacle || *process->profiler_file || *candidate->failure;
    return process->runtime == RUNTIME_JVM && !is_hindered ? STATE_NEEDS_ATTACH : STATE_UNAVAILABLE;
}

static const char *describe_go_needs(const struct candidate *candidate, struct arena *arena)
{
    const struct process *process = &candidate->process;
    size_t best = 0;

    if (!process->links_pprof)
        return "it lacks pprof; add import _ \"net/http/pprof\", and serve HTTP on a port";
    if (!process->listener_count)
        return "it has pprof, but listens on no TCP port; turn on its debug port, or add "
               "go http.ListenAndServe(\"127.0.0.1:6060\", nil)";
    for (size_t i = 0; i < process->listener_count; i++)
        best = candidate->probes[i] > candidate->probes[best] ? i : best;
    struct listener_label address = listener_label(&process->listeners[best]);
    switch (candidate->probes[best]) {
    case PROBE_WANTS_CREDENTIALS:
        return arena_printf(arena, "%s wants credentials; add it as a target, with basic_auth or authorization",
                            address.text);
    case PROBE_WANTS_TLS:
        return arena_printf(arena, "%s speaks TLS; add it as a target, with https:// and tls_config", address.text);
    case PROBE_SILENT:
        return arena_printf(arena, "%s did not answer, and no other port serves pprof", address.text);
    case PROBE_UNREACHABLE:
        return arena_printf(arena, "%s is out of reach: %s", address.text, candidate->failure);
    default:
        return "it has pprof, but none of its ports serves /debug/pprof/; turn that on, as etcd's --enable-pprof does";
    }
}

static const char *describe_needs(const struct candidate *candidate, struct arena *arena)
{
    const struct process *process = &candidate->process;

    if (*process->profiler_file)
        return arena_printf(arena, "a profiler in it writes to %s; add that folder as a jfr target",
                            process->profiler_file);
    if (*process->obstacle)
        return process->obstacle;
    if (process->runtime == RUNTIME_OTHER)
        return "it is neither a JVM nor a Go program";
    return process->runtime == RUNTIME_JVM ? candidate->failure : describe_go_needs(candidate, arena);
}

const char *candidate_describe(const struct candidate *candidate, struct arena *arena)
{
    const struct process *process = &candidate->process;

    switch (candidate_state(candidate)) {
    case STATE_RECORDING:
        return arena_printf(arena, "recording to %s", process->repository);
    case STATE_SERVES_PPROF:
        return arena_printf(arena, "serves pprof at %s%s", listener_label(candidate_listener(candidate)).text,
                            host_shares_network(process) ? "" : " in its own network");
    case STATE_CONFIGURED:
        return arena_printf(arena, "it is a target of the service %s already", candidate->verdict.service);
    case STATE_EXCLUDED:
        return "the rules of the configuration leave it out";
    case STATE_NEEDS_ATTACH:
        return arena_printf(arena, "not recording; run `stackwell attach %" PRId64 "`, or use --attach",
                            process->id.pid);
    case STATE_STARTING:
        return "it is still starting";
    case STATE_UNAVAILABLE:
        break;
    }
    return describe_needs(candidate, arena);
}

/* Its target */

/* Returns the start of the instance's name. It tells the process apart from others of its service that have the same
 * port, or the same pid, in their own namespaces. */
static const char *place_of(const struct process *process, bool has_own_namespace, struct arena *arena)
{
    const struct process_place *place = &process->place;

    if (*place->pod)
        return arena_printf(arena, "%s/%s", place->pod_namespace, place->pod);
    if (*place->container)
        return arena_printf(arena, "%s", place->container);
    if (has_own_namespace && *place->unit)
        return arena_printf(arena, "%s/%s", target_host_name(arena), place->unit);
    return has_own_namespace ? arena_printf(arena, "%s/%" PRId64, target_host_name(arena), process->id.pid)
                             : target_host_name(arena);
}

static const char *labels_of(const struct process *process, const char *given, struct arena *arena)
{
    const struct process_place *place = &process->place;
    const char *const pairs[][2] = {{"unit", place->unit},
                                    {"container", place->container},
                                    {"pod", place->pod},
                                    {"namespace", place->pod_namespace}};
    json_t *labels = labels_parse(given ? given : LABELS_NONE);
    struct error ignored; /* A label of the configuration wins over one of the same name. */

    for (size_t i = 0; labels && i < COUNT_OF(pairs); i++)
        if (*pairs[i][1])
            labels_add(labels, pairs[i][0], pairs[i][1], &ignored);
    const char *text = labels_format(arena, labels);
    json_decref(labels);
    return text;
}

bool candidate_add_target(const struct candidate *candidate, const struct discover_settings *settings,
                          struct target_list *list, struct error *err)
{
    const struct process *process = &candidate->process;
    const struct listener *listener = candidate_listener(candidate);
    struct target_config target = discover_pattern_for(settings, process->runtime);
    struct arena *arena = &list->snapshot->arena;

    target.process = process->id;
    target.origin.service = arena_printf(arena, "%s", process->service);
    target.origin.labels = labels_of(process, target.origin.labels, arena);
    if (listener) {
        target.pprof.address = arena_printf(arena, "http://%s", listener_label(listener).text);
        target.http.process_socket = (struct process_socket){process->id, listener->inode};
        if (!host_shares_network(process))
            target.origin.instance = arena_printf(arena, "%s:%" PRId32, place_of(process, true, arena), listener->port);
    } else {
        target.jfr.address = arena_printf(arena, "%s", process->repository);
        target.origin.instance =
            arena_printf(arena, "%s/%s", place_of(process, process->inner_pid != process->id.pid, arena),
                         text_base_name(process->repository));
    }
    return target_list_add(list, target, err);
}

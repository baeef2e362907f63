/* sources/processes/survey.c: all sockets are probed at once, so those that do not answer cost one short wait. */
#include "sources/processes/survey.h"

#include "host/client.h"

#define PROBE_TIMEOUT_MS (3 * SECOND_MS)
#define PROBES_AT_ONCE 256

struct batch {
    struct candidate *owners[PROBES_AT_ONCE];
    struct probe probes[PROBES_AT_ONCE];
    struct http_request requests[PROBES_AT_ONCE];
    size_t count;
};

static void run_batch(struct batch *batch)
{
    static const atomic_bool never_cancelled;
    struct http_session session = {0};

    if (!batch->count)
        return;
    http_session_perform_all(&session, batch->requests, batch->count, &never_cancelled, 0);
    http_session_end(&session);
    for (size_t i = 0; i < batch->count; i++) {
        candidate_take_probe(batch->owners[i], &batch->probes[i], &batch->requests[i]);
        probe_release(&batch->probes[i]);
    }
    batch->count = 0;
}

static void probe_all(struct survey *survey, struct batch *batch)
{
    for (struct candidate *candidate = survey->candidates; candidate < survey->candidates + survey->count;
         candidate++) {
        const struct process *process = &candidate->process;
        for (size_t i = 0; i < process->listener_count; i++) {
            if (!candidate_wants_probe(candidate, i))
                continue;
            batch->owners[batch->count] = candidate;
            batch->requests[batch->count] =
                probe_init(&batch->probes[batch->count], process, &process->listeners[i], PROBE_TIMEOUT_MS);
            if (++batch->count == PROBES_AT_ONCE)
                run_batch(batch);
        }
    }
    run_batch(batch);
    for (size_t i = 0; i < survey->count; i++)
        candidate_choose_listener(&survey->candidates[i]);
}

bool survey_make(struct survey *survey, int64_t pid, const struct discover_settings *settings,
                 const struct target_list *configured, struct arena *arena, struct error *err)
{
    struct process one;
    struct scan scan = {.processes = {&one, 1}};

    if (pid ? !host_examine(pid, &one, err) : !host_scan(arena, &scan, NULL, err))
        return false;
    *survey = (struct survey){arena_array(arena, scan.processes.count, sizeof *survey->candidates),
                              scan.processes.count, scan.unreadable_count};
    struct batch *batch = arena_array(arena, 1, sizeof *batch);
    if (!survey->candidates || !batch)
        return arena_error(arena, err);
    for (size_t i = 0; i < survey->count; i++) {
        const struct process *process = &scan.processes.items[i];
        candidate_update(&survey->candidates[i], process);
        survey->candidates[i].verdict =
            candidate_judge(process, settings, &(struct configured_targets){{configured}, 1});
    }
    probe_all(survey, batch);
    return true;
}

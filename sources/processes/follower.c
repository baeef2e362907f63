/* sources/processes/follower.c: a timer starts a scan. Its processes are matched with those that are known, and each
 * then gets what it lacks: a probe of each new socket, or one try to start a recording. The list of targets is rebuilt
 * after each scan, and when a process's probes have ended. The owner hears of it only if it differs.
 *
 * The follower is counted by reference. Its timer, its scan and each attach hold one. */
#include "sources/processes/follower.h"

#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

#include "core/log.h"
#include "core/threads.h"
#include "sources/discovery/outages.h"
#include "sources/discovery/target_list.h"
#include "sources/processes/prober.h"
#include "sources/processes/scan_job.h"

struct followed {
    struct candidate candidate;
    enum { ATTACH_NOT_TRIED, ATTACH_UNDER_WAY, ATTACH_OVER } attach;
    uint64_t logged_hash; /* This is a hash of what the log last said of it. */
    struct followed *next;
};

struct attach_job {
    struct job job;
    struct follower *follower;
    struct process_id jvm;
    bool ok;
    enum recording_change change;
    struct error error;
};

struct follower {
    struct source_context *context;
    void (*on_change)(void *context);
    void *on_change_context;
    size_t refs;
    atomic_bool is_stopping;

    const struct discover_settings *settings;
    struct configured_targets configured;
    bool is_reconfigured; /* Those two have changed since the latest scan began, so its verdicts are out of date. */

    struct followed *first; /* They are in the order of their pids. */
    struct prober prober;
    struct target_list *found;
    int64_t found_ms; /* The targets of `found` were last known to be there at this time. */
    struct departures departures;
    struct outages *outages;
    bool is_failing, has_logged_unreadable;

    uv_timer_t timer;
    bool must_scan_again;
    struct job job; /* While it is busy, the members after it belong to it. */
    struct scan_job scan;
    struct departure *gaps_to_store;
};

static void retain_lists(const struct configured_targets *configured)
{
    for (size_t i = 0; i < configured->count; i++)
        config_snapshot_ref(configured->lists[i]->snapshot);
}

static void release_lists(const struct configured_targets *configured)
{
    for (size_t i = 0; i < configured->count; i++)
        config_snapshot_unref(configured->lists[i]->snapshot);
}

static void free_followed(struct followed *first)
{
    for (struct followed *next; first; first = next) {
        next = first->next;
        free(first);
    }
}

static void unref(struct follower *follower)
{
    if (--follower->refs)
        return;
    free_followed(follower->first);
    scan_job_release(&follower->scan);
    departures_free(follower->departures.waiting);
    departures_free(follower->departures.due);
    target_list_unref(follower->found);
    release_lists(&follower->configured);
    free(follower);
}

static struct followed *find_followed(const struct follower *follower, struct process_id id)
{
    struct followed *followed = follower->first;

    while (followed && !process_id_equal(followed->candidate.process.id, id))
        followed = followed->next;
    return followed;
}

static void on_timer(uv_timer_t *timer);

static void scan_soon(struct follower *follower)
{
    follower->must_scan_again = true;
    if (!follower->job.is_busy)
        uv_timer_start(&follower->timer, on_timer, 0, 0);
}

/* The list of targets */

/* A state that is about to change is not worth reporting. Nor are the many Go programs that are tools with no port. */
static bool is_worth_reporting(const struct followed *followed, bool attaches)
{
    const struct process *process = &followed->candidate.process;
    enum candidate_state state = candidate_state(&followed->candidate);

    return !(state == STATE_STARTING || state == STATE_EXCLUDED || followed->attach == ATTACH_UNDER_WAY ||
             (state == STATE_NEEDS_ATTACH && attaches && followed->attach == ATTACH_NOT_TRIED) ||
             (process->runtime == RUNTIME_GO && !process->listener_count));
}

static void log_state(struct followed *followed, bool attaches)
{
    const struct process *process = &followed->candidate.process;
    enum candidate_state state = candidate_state(&followed->candidate);
    struct arena arena = {0};

    if (!is_worth_reporting(followed, attaches))
        return;
    const char *text = candidate_describe(&followed->candidate, &arena);
    uint64_t hash = XXH3_64bits(text, strlen(text));
    if (hash != followed->logged_hash)
        log_message(state == STATE_UNAVAILABLE ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO, "process %" PRId64 " (%s): %s",
                    process->id.pid, process->service, text);
    followed->logged_hash = hash;
    arena_release(&arena);
}

static bool have_same_targets(const struct target_list *a, const struct target_list *b)
{
    for (size_t i = 0; i < MIN(a->all.count, b->all.count); i++)
        if (a->all.items[i].fingerprint != b->all.items[i].fingerprint)
            return false;
    return a->all.count == b->all.count;
}

/* If memory runs out, the targets stay as they are until the next scan. */
static void update_targets(struct follower *follower)
{
    struct target_list *list = target_list_new(follower->configured.lists[0]->snapshot), *before = follower->found;
    struct error ignored;

    if (!list)
        return;
    for (struct followed *followed = follower->first; followed; followed = followed->next) {
        enum candidate_state state = candidate_state(&followed->candidate);
        if (state == STATE_RECORDING || state == STATE_SERVES_PPROF)
            candidate_add_target(&followed->candidate, follower->settings, list, &ignored);
        log_state(followed, follower->settings->attaches);
    }
    if (list->snapshot->arena.failure || (before && have_same_targets(before, list))) {
        target_list_unref(list);
        return;
    }
    departures_compare(&follower->departures, before, list, follower->found_ms);
    follower->found = list;
    follower->on_change(follower->on_change_context);
    target_list_unref(before);
    if (follower->departures.due)
        scan_soon(follower); /* The job stores them. */
}

/* Probes */

/* A listener is chosen only when all of the process's probes have ended, so that the choice is the same in every run.
 * If a socket stays silent, the next scan makes the choice instead. */
static void on_probe_ended(struct prober *prober, const struct probe *probe, const struct http_request *request)
{
    struct follower *follower = CONTAINER_OF(prober, struct follower, prober);
    struct followed *followed = find_followed(follower, probe->settings.process_socket.process);

    if (!followed)
        return;
    candidate_take_probe(&followed->candidate, probe, request);
    if (follower->is_reconfigured ||
        memchr(followed->candidate.probes, PROBE_UNDER_WAY, sizeof followed->candidate.probes))
        return;
    candidate_choose_listener(&followed->candidate);
    update_targets(follower);
}

static void start_probes(struct follower *follower, struct candidate *candidate)
{
    const struct process *process = &candidate->process;

    for (size_t i = 0; i < process->listener_count; i++)
        if (candidate_wants_probe(candidate, i) && prober_start(&follower->prober, process, &process->listeners[i]))
            candidate->probes[i] = PROBE_UNDER_WAY;
}

/* Attaching */

static void run_attach(struct job *job)
{
    struct attach_job *attach = CONTAINER_OF(job, struct attach_job, job);
    const atomic_bool *cancelled = &attach->follower->is_stopping;
    struct process process;

    attach->ok = !*cancelled && host_start_recording(attach->jvm, cancelled, &attach->change, &attach->error);
    /* A JVM that had a recording and still shows no folder keeps it in memory, or has yet to begin it. */
    if (attach->ok && host_examine(attach->jvm.pid, &process, &attach->error) && !*process.repository)
        attach->ok = error_set(&attach->error, ERROR_INPUT, RECORDING_NOT_ON_DISK);
}

static void on_attach_done(struct job *job)
{
    struct attach_job *attach = CONTAINER_OF(job, struct attach_job, job);
    struct follower *follower = attach->follower;
    struct followed *followed = follower->is_stopping ? NULL : find_followed(follower, attach->jvm);

    if (followed && !attach->ok && host_helper_is_missing(&attach->error)) {
        followed->attach = ATTACH_NOT_TRIED;
    } else if (followed) {
        followed->attach = ATTACH_OVER;
        if (!attach->ok)
            snprintf(followed->candidate.failure, sizeof followed->candidate.failure, "%s", attach->error.message);
        else if (attach->change == RECORDING_STARTED)
            log_info("process %" PRId64 " (%s): started a recording", attach->jvm.pid,
                     followed->candidate.process.service);
        scan_soon(follower);
    }
    free(attach);
    unref(follower);
}

/* A JVM is attached to at most once, and never after it was seen recording: whoever stopped that recording did so on
 * purpose. */
static void attach_if_wanted(struct follower *follower, struct followed *followed)
{
    enum candidate_state state = candidate_state(&followed->candidate);

    if (state == STATE_RECORDING && followed->attach == ATTACH_NOT_TRIED)
        followed->attach = ATTACH_OVER;
    if (state != STATE_NEEDS_ATTACH || followed->attach != ATTACH_NOT_TRIED || !follower->settings->attaches)
        return;
    struct attach_job *attach = malloc(sizeof *attach);
    if (!attach)
        return;
    *attach = (struct attach_job){
        {run_attach, on_attach_done, &follower->context->attaches}, follower, followed->candidate.process.id};
    followed->attach = ATTACH_UNDER_WAY;
    follower->refs++;
    jobs_start(&attach->job);
}

/* Scans */

static void run_scan(struct job *job)
{
    struct follower *follower = CONTAINER_OF(job, struct follower, job);

    departures_store(follower->gaps_to_store, &follower->context->pipeline.writer);
    scan_job_run(&follower->scan);
}

/* Both lists are in the order of the pids. */
static void merge_scan(struct follower *follower)
{
    const process_array *processes = &follower->scan.scan.processes;
    struct followed *before = follower->first, **end = &follower->first;

    for (size_t i = 0; i < processes->count; i++) {
        const struct process *process = &processes->items[i];
        struct followed *followed = NULL;
        for (struct followed *next; before && before->candidate.process.id.pid <= process->id.pid; before = next) {
            next = before->next;
            if (process_id_equal(before->candidate.process.id, process->id))
                followed = before;
            else
                free(before);
        }
        followed = followed ? followed : calloc(1, sizeof *followed);
        if (!followed)
            continue;
        candidate_update(&followed->candidate, process);
        followed->candidate.verdict = follower->scan.verdicts[i];
        *end = followed;
        end = &followed->next;
    }
    *end = NULL;
    free_followed(before);
}

static void record_outcome(struct follower *follower)
{
    const struct scan_job *scan = &follower->scan;

    if (!scan->ok && !follower->is_failing)
        log_warning("processes cannot be discovered: %s", scan->error.message);
    if (scan->ok && follower->is_failing)
        log_info("processes can be discovered again");
    follower->is_failing = !scan->ok;
    if (scan->ok)
        outages_recover(follower->outages);
    else
        outages_fail(follower->outages, GAP_ALL_SERVICES, scan->error.message);
    if (scan->ok && scan->scan.unreadable_count && !follower->has_logged_unreadable) {
        log_info(UNREADABLE_FORMAT, scan->scan.unreadable_count);
        follower->has_logged_unreadable = true;
    }
}

static void apply_scan(struct follower *follower)
{
    prober_make_room(&follower->prober);
    merge_scan(follower);
    for (struct followed *followed = follower->first; followed; followed = followed->next) {
        candidate_choose_listener(&followed->candidate);
        start_probes(follower, &followed->candidate);
        attach_if_wanted(follower, followed);
    }
    update_targets(follower);
    follower->found_ms = time_now_ms();
}

static void on_scan_done(struct job *job)
{
    struct follower *follower = CONTAINER_OF(job, struct follower, job);

    release_lists(&follower->scan.configured);
    if (!follower->is_stopping) {
        record_outcome(follower);
        if (follower->scan.ok && !follower->is_reconfigured)
            apply_scan(follower);
        uv_timer_start(&follower->timer, on_timer,
                       follower->must_scan_again ? 0 : (uint64_t)follower->settings->refresh_ms, 0);
    }
    unref(follower);
}

static void on_timer(uv_timer_t *timer)
{
    struct follower *follower = CONTAINER_OF(timer, struct follower, timer);

    follower->scan.settings = follower->settings;
    follower->scan.configured = follower->configured;
    retain_lists(&follower->configured);
    follower->scan.must_judge_all |= follower->is_reconfigured;
    follower->is_reconfigured = follower->must_scan_again = false;
    follower->gaps_to_store = follower->departures.due;
    follower->departures.due = NULL;
    follower->refs++;
    jobs_start(&follower->job);
}

/* The follower's life */

struct follower *follower_start(struct source_context *context, struct departures *former,
                                void (*on_change)(void *context), void *on_change_context)
{
    struct follower *follower = malloc(sizeof *follower);
    struct outages *outages = follower ? outages_new(context) : NULL;

    ASSERT_LOOP_THREAD();
    if (!outages) {
        log_error("processes cannot be discovered: out of memory");
        free(follower);
        return NULL;
    }
    *follower = (struct follower){
        .context = context,
        .on_change = on_change,
        .on_change_context = on_change_context,
        .refs = 1,
        .prober = {context->http, on_probe_ended},
        .departures = *former,
        .outages = outages,
        .job = {run_scan, on_scan_done, &context->control_jobs},
        .scan.cancelled = &follower->is_stopping,
    };
    *former = (struct departures){0};
    uv_timer_init(context->loop, &follower->timer);
    return follower;
}

void follower_configure(struct follower *follower, const struct discover_settings *settings,
                        const struct configured_targets *configured)
{
    retain_lists(configured);
    release_lists(&follower->configured);
    follower->settings = settings;
    follower->configured = *configured;
    follower->is_reconfigured = true;
    scan_soon(follower);
}

const struct target_list *follower_targets(const struct follower *follower)
{
    return follower->found;
}

void follower_list_uncollected(const struct follower *follower,
                               void (*visit)(const struct candidate *candidate, void *context), void *context)
{
    for (const struct followed *followed = follower->first; followed; followed = followed->next) {
        enum candidate_state state = candidate_state(&followed->candidate);
        if ((state == STATE_NEEDS_ATTACH || state == STATE_UNAVAILABLE) &&
            is_worth_reporting(followed, follower->settings->attaches))
            visit(&followed->candidate, context);
    }
}

static void on_closed(uv_handle_t *handle)
{
    unref(CONTAINER_OF(handle, struct follower, timer));
}

void follower_stop(struct follower *follower)
{
    if (!follower)
        return;
    follower->is_stopping = true;
    prober_stop(&follower->prober);
    outages_close(follower->outages);
    uv_close((uv_handle_t *)&follower->timer, on_closed);
}

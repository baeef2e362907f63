/* sources/discovery/discovery.c: the table of discovery types, and the cycle that all of them share.
 *
 * A timer starts a fetch. A job then reads and parses what has changed, and makes a new list of targets if it must. The
 * loop thread only swaps that list in, tells the owner, and records whether the refresh has worked. */
#include "sources/discovery/discovery.h"

#include <stdlib.h>

#include "core/log.h"
#include "core/threads.h"
#include "sources/discovery/outages.h"
#include "sources/discovery/target_list.h"

/* A longer reply waits in a temporary file. */
#define REPLY_MEMORY_BYTES (4 * MIB)

static const struct discovery_type *const discovery_types[] = {&file_discovery, &http_discovery};

const struct key *keys_of_discovery_type(size_t index)
{
    return index < COUNT_OF(discovery_types) ? discovery_types[index]->keys : NULL;
}

/* The timer's close callback and the job each call this. The last of them frees the discovery. */
static void free_if_done(struct discovery *discovery)
{
    if (!discovery->is_closed || discovery->job.is_busy)
        return;
    known_lists_release(&discovery->lists);
    spool_release(&discovery->reply);
    target_list_unref(discovery->draft);
    target_list_unref(discovery->found);
    config_snapshot_unref(discovery->snapshot);
    free(discovery);
}

static void run_job(struct job *job)
{
    struct discovery *discovery = CONTAINER_OF(job, struct discovery, job);
    const struct discovery_config *config = discovery->job_config;
    struct known_lists *lists = &discovery->lists;
    struct error err;

    if (discovery->job_reads) {
        lists->failure = (struct error){0};
        config->type->read(discovery, config);
        spool_release(&discovery->reply);
    }
    discovery->draft_is_ready = lists->has_changed;
    if (!lists->has_changed)
        return;
    discovery->omissions = (struct omissions){0};
    for (size_t i = 0; i < lists->all.count; i++) {
        const struct known_list *list = &lists->all.items[i];
        if (!target_list_add_listing(discovery->draft, config->pattern, list->name, &list->listing,
                                     &discovery->omissions, &err)) {
            lists->failure = err;
            discovery->draft_is_ready = false;
            return;
        }
    }
    lists->has_changed = false;
}

/* Logs a change of state, and keeps the gap in step. `detail` says what is wrong, unless the discovery works. */
static void set_state(struct discovery *discovery, enum discovery_state state, const char *detail)
{
    const char *service = discovery->config->pattern->origin.service, *shown = discovery->config->shown;

    if (state != discovery->state && state == DISCOVERY_FAILS)
        log_warning("discovery %s keeps the targets that it had: %s", shown, detail);
    if (state != discovery->state && state == DISCOVERY_OMITS)
        log_warning("discovery %s works in part: %s", shown, detail);
    if (state != discovery->state && state == DISCOVERY_WORKS)
        log_info("discovery %s works again", shown);
    discovery->state = state;
    if (state == DISCOVERY_WORKS)
        outages_recover(discovery->outages);
    else
        outages_fail(discovery->outages, service ? service : "", detail);
}

/* Names the first thing that is wrong, and counts the rest. A list that has failed goes before any omission. */
static void record_outcome(struct discovery *discovery)
{
    const struct known_lists *lists = &discovery->lists;
    const struct error *failure = lists->failure.kind ? &lists->failure : NULL;
    const struct error *omission = discovery->omissions.count ? &discovery->omissions.first : NULL;
    size_t count = discovery->omissions.count + (failure != NULL);
    char detail[sizeof failure->message + 64];
    struct error excess;

    for (size_t i = 0; i < lists->all.count; i++) {
        const struct known_list *list = &lists->all.items[i];
        count += list->failure.kind ? 1 : list->listing.omissions.count;
        if (!failure && list->failure.kind)
            failure = &list->failure;
        if (!omission && list->listing.omissions.count)
            omission = &list->listing.omissions.first;
    }
    if (discovery->excess_count) {
        error_set(&excess, ERROR_LIMIT, "%zu of its targets are left out, because there are more than %d in all",
                  discovery->excess_count, CONFIG_MAX_TARGETS);
        omission = omission ? omission : &excess;
        count++;
    }
    if (!failure && !omission) {
        set_state(discovery, DISCOVERY_WORKS, "");
        return;
    }
    size_t length = (size_t)snprintf(detail, sizeof detail, "%s", (failure ? failure : omission)->message);
    if (count > 1)
        snprintf(detail + length, sizeof detail - length, " (the first of %zu faults)", count);
    set_state(discovery, failure ? DISCOVERY_FAILS : DISCOVERY_OMITS, detail);
}

static void on_timer(uv_timer_t *timer)
{
    struct discovery *discovery = CONTAINER_OF(timer, struct discovery, timer);

    assert(!discovery->job.is_busy);
    discovery->config->type->fetch(discovery);
}

static void schedule_refresh(struct discovery *discovery)
{
    const struct discovery_config *config = discovery->config;
    int64_t wait_ms = discovery->state == DISCOVERY_FAILS ? config->type->retry_ms : config->type->longest_wait_ms;

    uv_timer_start(&discovery->timer, on_timer, (uint64_t)MIN(config->refresh_ms, wait_ms), 0);
}

/* Only the loop thread may count references, so the job gets its empty list from here. */
static void start_job(struct discovery *discovery, bool reads)
{
    ASSERT_LOOP_THREAD();
    assert(!discovery->draft);
    uv_timer_stop(&discovery->timer);
    discovery->draft = target_list_new(discovery->snapshot);
    if (!discovery->draft) {
        spool_release(&discovery->reply);
        set_state(discovery, DISCOVERY_FAILS, "out of memory");
        schedule_refresh(discovery);
        return;
    }
    discovery->lists.has_changed |= discovery->is_reconfigured || !discovery->found;
    discovery->is_reconfigured = false;
    discovery->job_config = discovery->config;
    discovery->job_reads = reads;
    jobs_start(&discovery->job);
}

void discovery_end_fetch(struct discovery *discovery)
{
    start_job(discovery, true);
}

static void replace_found(struct discovery *discovery, struct target_list *found)
{
    if (!discovery->found || discovery->found->all.count != found->all.count)
        log_info("discovery %s lists %zu target%s", discovery->config->shown, found->all.count,
                 found->all.count == 1 ? "" : "s");
    target_list_unref(discovery->found);
    discovery->found = found;
    discovery->on_change(discovery->on_change_context);
}

static void on_job_done(struct job *job)
{
    struct discovery *discovery = CONTAINER_OF(job, struct discovery, job);

    if (discovery->is_stopping) {
        free_if_done(discovery);
        return;
    }
    /* A draft with settings that a reload has replaced would start its new targets only to restart them. */
    if (discovery->draft_is_ready && !discovery->is_reconfigured)
        replace_found(discovery, discovery->draft);
    else
        target_list_unref(discovery->draft);
    discovery->draft = NULL;
    if (discovery->job_reads)
        record_outcome(discovery);
    if (discovery->is_reconfigured)
        start_job(discovery, false);
    else if (discovery->job_reads)
        schedule_refresh(discovery);
    else
        uv_timer_start(&discovery->timer, on_timer, 0, 0);
}

struct discovery *discovery_start(struct source_context *context, struct config_snapshot *snapshot,
                                  const struct discovery_config *config, void (*on_change)(void *context),
                                  void *on_change_context)
{
    struct discovery *discovery = malloc(sizeof *discovery);
    struct outages *outages = discovery ? outages_new(context) : NULL;

    if (!outages) {
        log_error("discovery %s: out of memory", config->shown);
        free(discovery);
        return NULL;
    }
    *discovery = (struct discovery){
        .context = context,
        .on_change = on_change,
        .on_change_context = on_change_context,
        .config = config,
        .snapshot = config_snapshot_ref(snapshot),
        .outages = outages,
        .job = {run_job, on_job_done, &context->control_jobs},
    };
    spool_init(&discovery->reply, REPLY_MEMORY_BYTES);
    uv_timer_init(context->loop, &discovery->timer);
    uv_timer_start(&discovery->timer, on_timer, 0, 0);
    return discovery;
}

void discovery_reconfigure(struct discovery *discovery, struct config_snapshot *snapshot,
                           const struct discovery_config *config)
{
    struct config_snapshot *former = discovery->snapshot;

    assert(!discovery->is_stopping);
    if (!discovery->job.is_busy) {
        http_cancel(&discovery->request); /* It borrows from the former settings. */
        spool_release(&discovery->reply);
    }
    discovery->snapshot = config_snapshot_ref(snapshot);
    discovery->config = config;
    discovery->is_reconfigured = true;
    config_snapshot_unref(former);
    if (!discovery->job.is_busy)
        start_job(discovery, false);
}

static void on_closed(uv_handle_t *handle)
{
    struct discovery *discovery = CONTAINER_OF(handle, struct discovery, timer);

    discovery->is_closed = true;
    free_if_done(discovery);
}

void discovery_stop(struct discovery *discovery)
{
    ASSERT_LOOP_THREAD();
    assert(!discovery->is_stopping);
    discovery->is_stopping = true;
    discovery->lists.cancelled = true;
    if (!discovery->job.is_busy)
        http_cancel(&discovery->request);
    outages_close(discovery->outages);
    uv_close((uv_handle_t *)&discovery->timer, on_closed);
}

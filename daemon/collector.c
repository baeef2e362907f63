/* daemon/collector.c: starts and stops the parts of the collector in the right order, and gives each kind of work its
 * job queue. The running targets are those of the configuration and those that each discovery, and the follower of this
 * host's processes, last found. Whenever any of these changes, all the lists go to the target set, which works out the
 * difference. */
#include "daemon/collector.h"

#include "core/log.h"
#include "core/threads.h"
#include "daemon/budget.h"
#include "ingest/expired_watermarks.h"
#include "remote/url.h"
#include "sources/processes/prober.h"

#define MAINTENANCE_EVERY_MS SECOND_MS
#define TRIM_EVERY_MS (10 * SECOND_MS)

static bool is_discovered_jvm(const struct target_status *row)
{
    return bytes_start_with(bytes_of(row->source), JFR_PROCESS_SCHEME);
}

/* Whether a target of the previous run may have lost data since. `target` is NULL if the configuration does not list
 * it. */
static bool has_missed_data(const struct config *config, const struct target_config *target,
                            const struct target_status *row)
{
    if (target)
        return target->type->loses_data_if_idle;
    /* It was either removed or discovered. If discovery could find it again, it is assumed to be still wanted. */
    if (is_discovered_jvm(row))
        return config->discover.is_enabled;
    return (config->targets.discoveries.count || config->discover.is_enabled) && url_has_scheme(row->source);
}

/* Records the time since the previous run as gaps, and stores this run's targets. */
static bool register_targets(struct store *store, struct collector *collector, struct error *err)
{
    const struct config *config = collector->first;
    struct arena arena = {0};
    target_status_array known = store_find_targets(store, &arena);
    const int64_t *last_tries_ms = store_find_last_tries_ms(store, known, collector->started_ms, &arena);

    departures_free(collector->former_jvms.waiting); /* A task that has failed is run again. */
    collector->former_jvms.waiting = NULL;
    for (size_t i = 0; last_tries_ms && i < known.count; i++) {
        const struct target_status *row = &known.items[i];
        const struct target_config *target =
            target_list_find(&config->targets, target_identity(row->service, row->instance, row->source));
        if (!target)
            store_delete_target(store, row);
        struct gap gap = {.start_ms = has_missed_data(config, target, row) ? last_tries_ms[i] : 0,
                          .end_ms = collector->started_ms,
                          .service = row->service,
                          .instance = row->instance,
                          .reason = GAP_NOT_RUNNING,
                          .count = 1,
                          .detail = "Stackwell was not running"};
        if (gap.start_ms && is_discovered_jvm(row)) /* If it is still running, nothing was lost. */
            departures_add_former(&collector->former_jvms, &gap, row->source);
        else if (gap.start_ms)
            store_add_gap(store, &gap);
    }
    for (size_t i = 0; i < config->targets.all.count; i++) {
        const struct target_config *target = &config->targets.all.items[i];
        store_put_target(store, &(struct target_status){target->origin.service, target->origin.instance, target->source,
                                                        TARGET_STARTING});
    }
    bool ok = arena_check(&arena, err);
    arena_release(&arena);
    return ok;
}

/* This is the store's startup task. A file that has replaced the first one gets its targets from the target set. */
static bool register_run(struct store *store, void *context, struct error *err)
{
    struct collector *collector = context;
    const struct config *config = collector->first;
    const char *destinations[CONFIG_MAX_FORWARDS];

    for (size_t i = 0; i < config->forwards.count; i++)
        destinations[i] = config->forwards.items[i].name;
    store_set_destinations(store, (struct string_list){destinations, config->forwards.count});
    return store_has_started(store) || register_targets(store, collector, err);
}

bool collector_open(struct collector *collector, struct config *config, struct error *err)
{
    struct budget budget = budget_of(config->policy.memory_limit_bytes);
    struct writer *writer = &collector->context.pipeline.writer;

    ASSERT_MAY_BLOCK();
    *collector = (struct collector){
        .context.pipeline = {.job_bytes = budget.job_bytes, .baseline_limit_bytes = budget.baseline_bytes},
        .first = config,
        .started_ms = time_now_ms(),
        .registration = {register_run, collector},
        .maintenance = {writer, config->database, watermark_source_exists},
    };
    struct store *store =
        store_open_exclusive(config->database, budget.tree_bytes, &config->policy, &collector->registration, err);
    if (!writer_init(writer, store))
        return false;
    config_ref(config);
    symbolizer_init(&collector->context.symbolizer, &config->symbols, true);
    return true;
}

/* An error is ignored here, because the store itself logs why it cannot be written. */
static int64_t run_maintenance(struct background_job *background_job)
{
    struct collector *collector = CONTAINER_OF(background_job, struct collector, maintenance_job);
    struct error ignored;
    bool has_more;

    maintenance_run_once(&collector->maintenance, trusted_clock_read(&collector->clock, collector->maintenance.writer),
                         &has_more, &ignored);
    if (time_monotonic_ms() >= collector->trim_due_ms) {
        memory_trim();
        collector->trim_due_ms = time_monotonic_ms() + TRIM_EVERY_MS;
    }
    return has_more ? 0 : MAINTENANCE_EVERY_MS;
}

/* The targets of the configuration file come first, so they win over discovered ones with the same identity. */
static struct configured_targets list_configured(const struct collector *collector)
{
    struct configured_targets configured = {{&collector->current->targets}, 1};

    for (const struct discovery *discovery = collector->discoveries; discovery; discovery = discovery->next)
        if (discovery->found)
            configured.lists[configured.count++] = discovery->found;
    return configured;
}

static void update_targets(void *context)
{
    struct collector *collector = context;
    struct configured_targets configured = list_configured(collector);
    const struct target_list *lists[COUNT_OF(configured.lists) + 1];
    size_t excess_counts[COUNT_OF(lists)] = {0}, count = configured.count;

    memcpy(lists, configured.lists, sizeof configured.lists);
    if (collector->follower && follower_targets(collector->follower))
        lists[count++] = follower_targets(collector->follower);
    target_set_update(&collector->targets, lists, count, excess_counts);
    count = 1;
    for (struct discovery *discovery = collector->discoveries; discovery; discovery = discovery->next)
        if (discovery->found)
            discovery->excess_count = excess_counts[count++];
    if (excess_counts[count] > collector->excess_process_count)
        log_warning(
            "discovery: there are more than %d targets in all, so %zu of this host's processes cannot be collected",
            CONFIG_MAX_TARGETS, excess_counts[count]);
    collector->excess_process_count = excess_counts[count];
}

/* The follower must know the other targets, so that it leaves their processes to them. */
static void on_configured_changed(void *context)
{
    struct collector *collector = context;
    struct configured_targets configured = list_configured(collector);

    if (collector->follower)
        follower_configure(collector->follower, &collector->current->discover, &configured);
    update_targets(collector);
}

/* Restarts all targets when the database file has been replaced. What they remember of the old file, such as how much
 * of a recording is stored, does not hold for the new one. */
static void follow_replacement(uv_timer_t *timer)
{
    struct collector *collector = CONTAINER_OF(timer, struct collector, replacement_timer);
    size_t count = store_replacement_count(collector->context.pipeline.writer.store);

    if (count == collector->replacement_count)
        return;
    collector->replacement_count = count;
    target_set_update(&collector->targets, NULL, 0, NULL);
    update_targets(collector);
}

/* Removes from the list at `link` the discovery that asks the same place as `config`, and returns it or NULL. */
static struct discovery *unlink_discovery(struct discovery **link, const struct discovery_config *config)
{
    while (*link && strcmp((*link)->config->shown, config->shown) != 0)
        link = &(*link)->next;

    struct discovery *found = *link;
    if (found)
        *link = found->next;
    return found;
}

static void stop_discoveries(struct discovery *first)
{
    for (; first; first = first->next)
        discovery_stop(first);
}

void collector_reconfigure(struct collector *collector, struct config *config)
{
    struct discovery *former = collector->discoveries, **end = &collector->discoveries;

    ASSERT_LOOP_THREAD();
    /* A discovery that is still wanted is kept, so that its targets go on running while it asks again. */
    for (size_t i = 0; i < config->targets.discoveries.count; i++) {
        const struct discovery_config *wanted = &config->targets.discoveries.items[i];
        *end = unlink_discovery(&former, wanted);
        if (*end)
            discovery_reconfigure(*end, config->snapshot, wanted);
        else
            *end = discovery_start(&collector->context, config->snapshot, wanted, on_configured_changed, collector);
        if (*end)
            end = &(*end)->next;
    }
    *end = NULL;
    stop_discoveries(former);
    config_unref(collector->current);
    collector->current = config_ref(config);
    if (config->discover.is_enabled && !collector->follower)
        collector->follower = follower_start(&collector->context, &collector->former_jvms, update_targets, collector);
    if (!config->discover.is_enabled) {
        follower_stop(collector->follower);
        collector->follower = NULL;
    }
    on_configured_changed(collector);
}

bool collector_start(struct collector *collector, uv_loop_t *loop, struct error *err)
{
    struct source_context *context = &collector->context;

    ASSERT_LOOP_THREAD();
    assert(!context->http);
    size_t slot_count = budget_request_slots(collector->first->policy.memory_limit_bytes);
    context->http = http_client_open(loop, slot_count + CONFIG_MAX_DISCOVERIES + PROBER_MAX_PROBES, err);
    if (!context->http)
        return false;
    context->loop = loop;
    context->decodings = (struct job_queue){loop, JOBS_MAX_DECODINGS};
    context->listings = (struct job_queue){loop, JOBS_MAX_LISTINGS};
    context->resolutions = (struct job_queue){loop, JOBS_MAX_RESOLUTIONS};
    context->background_jobs = (struct job_queue){loop, JOBS_MAX_BACKGROUND, MEMORY_FOR_MAINTENANCE};
    context->control_jobs = (struct job_queue){loop, JOBS_MAX_CONTROL, MEMORY_FOR_MAINTENANCE};
    context->attaches = (struct job_queue){loop, JOBS_MAX_ATTACHES};
    request_slots_init(&context->request_slots, loop, slot_count);
    health_flusher_init(&context->health_flusher, &context->decodings);
    background_job_start(&collector->maintenance_job, &context->background_jobs, run_maintenance);
    deferred_symbolizer_start(&context->deferred_symbolizer, &context->background_jobs, &context->pipeline,
                              &context->symbolizer);
    const struct config *config = collector->first;
    if (config->push.is_enabled) {
        receiver_init(&collector->receiver, &config->push, &context->pipeline);
        receiver_start(&collector->receiver, &context->background_jobs);
    }
    collector->forwarding = (struct job_queue){loop, JOBS_MAX_FORWARDS};
    for (size_t i = 0; i < config->forwards.count; i++)
        forwarder_start(&collector->forwarders[i], &config->forwards.items[i], config->database, &context->pipeline,
                        &collector->forwarding);
    target_set_init(&collector->targets, context);
    collector_reconfigure(collector, collector->first);
    uv_timer_init(loop, &collector->replacement_timer);
    uv_timer_start(&collector->replacement_timer, follow_replacement, SECOND_MS, SECOND_MS);
    return true;
}

void collector_stop(struct collector *collector)
{
    struct source_context *context = &collector->context;

    ASSERT_LOOP_THREAD();
    if (!context->http) /* The collector did not start. */
        return;
    store_shorten_lock_wait(context->pipeline.writer.store);
    context->symbolizer.cancelled = true;
    uv_close((uv_handle_t *)&collector->replacement_timer, NULL);
    background_job_stop(&collector->maintenance_job);
    background_job_stop(&context->deferred_symbolizer.background_job);
    receiver_stop(&collector->receiver);
    for (size_t i = 0; i < CONFIG_MAX_FORWARDS; i++)
        forwarder_stop(&collector->forwarders[i]);
    stop_discoveries(collector->discoveries);
    collector->discoveries = NULL;
    follower_stop(collector->follower);
    collector->follower = NULL;
    request_slots_stop(&context->request_slots);
    health_flusher_stop(&context->health_flusher);
    target_set_stop(&collector->targets);
    http_client_close(context->http); /* This is last, because its users must have cancelled their requests. */
}

void collector_close(struct collector *collector)
{
    ASSERT_MAY_BLOCK();
    /* These two still write gaps, so they come before the writer is closed. */
    target_set_release(&collector->targets);
    receiver_release(&collector->receiver);
    for (size_t i = 0; i < CONFIG_MAX_FORWARDS; i++)
        forwarder_release(&collector->forwarders[i]);
    symbolizer_close(&collector->context.symbolizer);
    maintenance_release(&collector->maintenance);
    writer_close(&collector->context.pipeline.writer);
    departures_free(collector->former_jvms.waiting);
    config_unref(collector->current);
    config_unref(collector->first);
}

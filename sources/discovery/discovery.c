/* sources/discovery/discovery.c: the table of discovery types, and the cycle that all of them share.
 *
 * A timer starts a fetch. If its texts differ from those of the previous fetch, each is validated on its own. A text
 * that is broken is replaced by its last valid version, so that a half-written file or a failing server removes no
 * target. The targets are then parsed into a new list, and the owner is told. */
#include "sources/discovery/discovery.h"

#include <stdlib.h>
#include <xxhash.h>

#include "config/document.h"
#include "core/log.h"
#include "core/threads.h"
#include "sources/discovery/target_list.h"

/* Failures that are at most two refreshes and this much apart make one gap. It allows for a request that times out. */
#define GAP_SLACK_MS (30 * SECOND_MS)

static const struct discovery_type *const discovery_types[] = {&file_discovery, &http_discovery};

const struct key *keys_of_discovery_type(size_t index)
{
    return index < COUNT_OF(discovery_types) ? discovery_types[index]->keys : NULL;
}

static void clear_texts(struct fetched_texts *texts)
{
    arena_release(&texts->arena);
    *texts = (struct fetched_texts){.arena.limit_bytes = 4 * CONFIG_MAX_BYTES};
}

static void release_list(struct target_list *list)
{
    if (list)
        config_snapshot_unref(list->snapshot);
}

/* The timer's close callback and the two jobs each call this. The last of them frees the discovery. */
static void free_if_done(struct discovery *discovery)
{
    if (!discovery->is_closed || discovery->fetch_job.is_busy || discovery->gap_job.is_busy)
        return;
    clear_texts(&discovery->last_valid);
    clear_texts(&discovery->fetched);
    spool_release(&discovery->reply);
    release_list(discovery->found);
    config_snapshot_unref(discovery->snapshot);
    free(discovery);
}

static bool add_gap(struct store *store, void *gap, struct error *err)
{
    store_add_gap(store, gap);
    return true;
}

static void write_gap(struct job *job)
{
    struct discovery *discovery = CONTAINER_OF(job, struct discovery, gap_job);
    struct error ignored;

    writer_run(&discovery->context->pipeline.writer, add_gap, &discovery->gap, &ignored);
}

static void on_gap_written(struct job *job)
{
    struct discovery *discovery = CONTAINER_OF(job, struct discovery, gap_job);

    arena_release(&discovery->gap_arena);
    free_if_done(discovery);
}

/* Logs a change between working and failing, and records a failure as a gap. `failure` is all zeros for a success. */
static void record_outcome(struct discovery *discovery, const struct error *failure)
{
    const char *service = discovery->config->pattern->origin.service, *shown = discovery->config->shown;

    if (failure->kind && !discovery->failure.kind)
        log_warning("discovery %s keeps the targets that it had: %s", shown, failure->message);
    if (!failure->kind && discovery->failure.kind)
        log_info("discovery %s works again", shown);
    discovery->failure = *failure;
    if (!failure->kind || discovery->gap_job.is_busy)
        return;
    discovery->gap = (struct gap){.start_ms = time_now_ms(),
                                  .end_ms = time_now_ms(),
                                  .service = arena_printf(&discovery->gap_arena, "%s", service ? service : ""),
                                  .instance = "",
                                  .reason = GAP_DISCOVERY,
                                  .count = 1,
                                  .detail = arena_printf(&discovery->gap_arena, "%s", failure->message),
                                  .slack_ms = 2 * discovery->config->refresh_ms + GAP_SLACK_MS};
    jobs_start(&discovery->gap_job);
}

/* Parses the text into a list that is thrown away. */
static bool check_text(const struct discovery *discovery, const struct fetched_text *text, struct error *err)
{
    if (text->failure)
        return error_set(err, ERROR_SYSTEM, "%s", text->failure);

    struct target_list *trial = target_list_new(NULL);
    bool ok = trial ? target_list_parse(trial, discovery->config->pattern, text->name, text->text, err)
                    : error_set(err, ERROR_SYSTEM, "out of memory");
    release_list(trial);
    return ok;
}

/* Replaces `found` with the targets of all valid texts. The texts can still fail together, by having too many. */
static void find_targets(struct discovery *discovery, struct error *failure)
{
    struct target_list *found = target_list_new(discovery->snapshot);

    if (!found)
        return;
    for (size_t i = 0; i < discovery->last_valid.all.count; i++) {
        const struct fetched_text *text = &discovery->last_valid.all.items[i];
        target_list_parse(found, discovery->config->pattern, text->name, text->text, failure);
    }
    if (!discovery->found || discovery->found->all.count != found->all.count)
        log_info("discovery %s lists %zu target%s", discovery->config->shown, found->all.count,
                 found->all.count == 1 ? "" : "s");
    release_list(discovery->found);
    discovery->found = found;
}

static const struct fetched_text *find_text(const struct fetched_texts *texts, const char *name)
{
    for (size_t i = texts->all.count; i > 0; i--)
        if (strcmp(texts->all.items[i - 1].name, name) == 0)
            return &texts->all.items[i - 1];
    return NULL;
}

/* A text that is broken keeps its last valid version. One that is gone takes its targets with it. */
static void apply_fetched(struct discovery *discovery)
{
    struct fetched_texts valid = {0};
    struct error failure = {0};

    for (size_t i = 0; i < discovery->fetched.all.count; i++) {
        const struct fetched_text *text = &discovery->fetched.all.items[i];
        if (!check_text(discovery, text, &failure))
            text = find_text(&discovery->last_valid, text->name);
        const char *copy = text ? arena_copy(&valid.arena, text->text) : NULL;
        if (copy)
            array_add(&valid.arena, &valid.all,
                      (struct fetched_text){arena_printf(&valid.arena, "%s", text->name),
                                            {(const uint8_t *)copy, text->text.size}});
    }
    clear_texts(&discovery->last_valid);
    discovery->last_valid = valid;
    find_targets(discovery, &failure);
    record_outcome(discovery, &failure);
    discovery->on_change(discovery->on_change_context);
}

static uint64_t hash_texts(const struct fetched_texts *texts)
{
    uint64_t hash = 1; /* So that no texts at all differ from 0, which means that nothing has been applied. */

    for (size_t i = 0; i < texts->all.count; i++) {
        const struct fetched_text *text = &texts->all.items[i];
        hash = XXH3_64bits_withSeed(text->name, strlen(text->name), hash);
        hash = XXH3_64bits_withSeed(text->text.data, text->text.size, hash) + !text->failure;
    }
    return hash;
}

static void on_timer(uv_timer_t *timer)
{
    struct discovery *discovery = CONTAINER_OF(timer, struct discovery, timer);

    discovery->config->type->fetch(discovery);
}

void discovery_end_fetch(struct discovery *discovery)
{
    const struct discovery_config *config = discovery->config;
    uint64_t hash = hash_texts(&discovery->fetched);
    struct error err;

    ASSERT_LOOP_THREAD();
    if (!arena_check(&discovery->fetched.arena, &err)) {
        record_outcome(discovery, &err);
        hash = 0;
    } else if (hash != discovery->fetched_hash) {
        apply_fetched(discovery);
    }
    discovery->fetched_hash = hash;
    clear_texts(&discovery->fetched);

    int64_t wait_ms = discovery->failure.kind ? config->type->retry_ms : config->type->longest_wait_ms;
    uv_timer_start(&discovery->timer, on_timer, (uint64_t)MIN(config->refresh_ms, wait_ms), 0);
}

static void run_fetch(struct job *job)
{
    struct discovery *discovery = CONTAINER_OF(job, struct discovery, fetch_job);

    discovery->fetch_blocking(discovery->fetch_config, &discovery->fetched);
}

static void on_fetched(struct job *job)
{
    struct discovery *discovery = CONTAINER_OF(job, struct discovery, fetch_job);

    config_snapshot_unref(discovery->fetch_snapshot);
    if (discovery->is_stopping)
        free_if_done(discovery);
    else
        discovery_end_fetch(discovery);
}

void discovery_fetch_on_worker(struct discovery *discovery,
                               void (*fetch_blocking)(const struct discovery_config *config,
                                                      struct fetched_texts *fetched))
{
    discovery->fetch_blocking = fetch_blocking;
    discovery->fetch_config = discovery->config;
    discovery->fetch_snapshot = config_snapshot_ref(discovery->snapshot);
    jobs_start(&discovery->fetch_job);
}

struct discovery *discovery_start(struct source_context *context, struct config_snapshot *snapshot,
                                  const struct discovery_config *config, void (*on_change)(void *context),
                                  void *on_change_context)
{
    struct discovery *discovery = malloc(sizeof *discovery);

    if (!discovery)
        return NULL;
    *discovery = (struct discovery){
        .context = context,
        .on_change = on_change,
        .on_change_context = on_change_context,
        .config = config,
        .snapshot = config_snapshot_ref(snapshot),
        .fetch_job = {run_fetch, on_fetched, &context->control_jobs},
        .gap_job = {write_gap, on_gap_written, &context->control_jobs},
    };
    clear_texts(&discovery->fetched);
    spool_init(&discovery->reply, CONFIG_MAX_BYTES);
    uv_timer_init(context->loop, &discovery->timer);
    uv_timer_start(&discovery->timer, on_timer, 0, 0);
    return discovery;
}

void discovery_reconfigure(struct discovery *discovery, struct config_snapshot *snapshot,
                           const struct discovery_config *config)
{
    struct config_snapshot *former = discovery->snapshot;
    struct error ignored;

    assert(!discovery->is_stopping);
    http_cancel(&discovery->request); /* It borrows from the former settings. */
    spool_release(&discovery->reply);
    discovery->snapshot = config_snapshot_ref(snapshot);
    discovery->config = config;
    discovery->fetched_hash = 0;
    config_snapshot_unref(former);
    if (discovery->found)
        find_targets(discovery, &ignored);
    if (!discovery->fetch_job.is_busy)
        uv_timer_start(&discovery->timer, on_timer, 0, 0);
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
    http_cancel(&discovery->request);
    uv_close((uv_handle_t *)&discovery->timer, on_closed);
}

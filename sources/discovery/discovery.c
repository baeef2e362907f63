#include "sources/discovery/discovery.h"

#include <glob.h>
#include <stdlib.h>
#include <xxhash.h>

#include "core/log.h"

#define FILES_EVERY_MS SECOND_MS
#define REQUEST_TIMEOUT_MS (30 * SECOND_MS)
#define RETRY_MS (5 * SECOND_MS)

static void release_lists(struct target_lists *lists)
{
    arena_release(&lists->arena);
    *lists = (struct target_lists){.arena.limit_bytes = 4 * CONFIG_MAX_BYTES};
}

static void free_if_done(struct discovery *discovery)
{
    if (!discovery->is_closed || discovery->read_job.is_busy || discovery->gap_job.is_busy)
        return;
    release_lists(&discovery->sound);
    release_lists(&discovery->fetched);
    spool_release(&discovery->reply);
    roster_unref(discovery->found);
    roster_unref(discovery->owner);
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

static void note_outcome(struct discovery *discovery, const struct error *failure)
{
    const char *service = discovery->config->pattern->origin.service;

    if (!failure->kind != !discovery->failure.kind)
        log_message(failure->kind ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO, "discovery %s %s%s", discovery->config->shown,
                    failure->kind ? "keeps the targets that it had: " : "works again", failure->message);
    discovery->failure = *failure;
    if (!failure->kind || discovery->gap_job.is_busy)
        return;
    discovery->gap = (struct gap){time_now_ms(),
                                  time_now_ms(),
                                  arena_printf(&discovery->gap_arena, "%s", service ? service : ""),
                                  "",
                                  NULL,
                                  GAP_DISCOVERY,
                                  1,
                                  arena_printf(&discovery->gap_arena, "%s", failure->message),
                                  .slack_ms = 2 * discovery->config->refresh_ms + REQUEST_TIMEOUT_MS};
    jobs_start(&discovery->gap_job);
}

static bool check_list(const struct discovery *discovery, const struct target_list *list, struct error *err)
{
    struct config trial;

    if (list->failure)
        return error_set(err, ERROR_SYSTEM, "%s", list->failure);
    config_init(&trial);
    bool ok = config_add_discovered(&trial, discovery->config, list->name, list->text, err);
    config_release(&trial);
    return ok;
}

static void find_targets(struct discovery *discovery, struct error *failure)
{
    struct roster *found = roster_new(discovery->owner);

    for (size_t i = 0; found && i < discovery->sound.all.count; i++)
        config_add_discovered(&found->config, discovery->config, discovery->sound.all.items[i].name,
                              discovery->sound.all.items[i].text, failure);
    if (!found)
        return;
    if (!discovery->found || discovery->found->config.targets.count != found->config.targets.count)
        log_info("discovery %s lists %zu target%s", discovery->config->shown, found->config.targets.count,
                 found->config.targets.count == 1 ? "" : "s");
    roster_unref(discovery->found);
    discovery->found = found;
}

/* A list that is broken stands as it was. One that is gone takes its targets with it. */
static void take_fetched(struct discovery *discovery)
{
    struct target_lists sound = {0};
    struct error failure = {0};

    for (size_t i = 0; i < discovery->fetched.all.count; i++) {
        const struct target_list *list = &discovery->fetched.all.items[i], *kept = NULL;
        for (size_t j = 0; j < discovery->sound.all.count; j++)
            if (strcmp(discovery->sound.all.items[j].name, list->name) == 0)
                kept = &discovery->sound.all.items[j];
        kept = check_list(discovery, list, &failure) ? list : kept;
        const char *text = kept ? arena_copy(&sound.arena, kept->text) : NULL;
        if (text)
            array_add(&sound.arena, &sound.all,
                      (struct target_list){arena_printf(&sound.arena, "%s", list->name),
                                           {(const uint8_t *)text, kept->text.size}});
    }
    release_lists(&discovery->sound);
    discovery->sound = sound;
    find_targets(discovery, &failure);
    note_outcome(discovery, &failure);
    discovery->on_change(discovery->on_change_context);
}

static void on_timer(uv_timer_t *timer);

static void end_fetch(struct discovery *discovery)
{
    uint64_t hash = 1;
    struct error err;

    for (size_t i = 0; i < discovery->fetched.all.count; i++) {
        const struct target_list *list = &discovery->fetched.all.items[i];
        hash = XXH3_64bits_withSeed(list->text.data, list->text.size,
                                    XXH3_64bits_withSeed(list->name, strlen(list->name), hash)) +
               !list->failure;
    }
    if (!arena_check(&discovery->fetched.arena, &err)) {
        note_outcome(discovery, &err);
        hash = 0;
    } else if (hash != discovery->fetched_hash) {
        take_fetched(discovery);
    }
    discovery->fetched_hash = hash;
    release_lists(&discovery->fetched);

    int64_t soon_ms = !discovery->config->url ? FILES_EVERY_MS : discovery->failure.kind ? RETRY_MS : TIME_MAX_MS;
    uv_timer_start(&discovery->timer, on_timer, (uint64_t)MIN(discovery->config->refresh_ms, soon_ms), 0);
}

static void read_files(struct job *job)
{
    struct discovery *discovery = CONTAINER_OF(job, struct discovery, read_job);
    struct target_lists *lists = &discovery->fetched;
    struct string_list patterns = discovery->read_config->files;
    glob_t matches = {0};

    for (size_t i = 0; i < patterns.count; i++)
        glob(patterns.items[i], matches.gl_pathc ? GLOB_APPEND : 0, NULL, &matches);
    for (size_t i = 0; i < MIN(matches.gl_pathc, DISCOVERY_MAX_FILES); i++) {
        struct target_list list = {arena_printf(&lists->arena, "%s", matches.gl_pathv[i])};
        struct error err;
        struct stat status;
        if (stat(list.name, &status) != 0 || !S_ISREG(status.st_mode))
            continue;
        if (!file_read_all(list.name, CONFIG_MAX_BYTES, &lists->arena, &list.text, &err))
            list = (struct target_list){list.name, .failure = arena_printf(&lists->arena, "%s", err.message)};
        array_add(&lists->arena, &lists->all, list);
    }
    globfree(&matches);
}

static void on_files_read(struct job *job)
{
    struct discovery *discovery = CONTAINER_OF(job, struct discovery, read_job);

    roster_unref(discovery->read_owner);
    if (discovery->is_stopping)
        free_if_done(discovery);
    else
        end_fetch(discovery);
}

static void on_reply(struct http_request *request)
{
    struct discovery *discovery = request->context;
    struct target_lists *lists = &discovery->fetched;
    struct target_list list = {discovery->config->shown};

    if (request->outcome != HTTP_OK ||
        !source_read_all(&discovery->reply.source, CONFIG_MAX_BYTES, &lists->arena, &list.text, &request->error))
        list = (struct target_list){
            list.name, .failure = arena_printf(&lists->arena, "%s: %s", list.name, request->error.message)};
    array_add(&lists->arena, &lists->all, list);
    spool_release(&discovery->reply);
    end_fetch(discovery);
}

static void on_timer(uv_timer_t *timer)
{
    struct discovery *discovery = CONTAINER_OF(timer, struct discovery, timer);
    const struct discovery_config *config = discovery->config;

    if (!config->url) {
        discovery->read_owner = roster_ref(discovery->owner);
        discovery->read_config = config;
        jobs_start(&discovery->read_job);
        return;
    }
    discovery->request = (struct http_request){
        .url = config->url,
        .settings = &config->http,
        .headers = {config->refresh_header},
        .timeout_ms = REQUEST_TIMEOUT_MS,
        .max_bytes = CONFIG_MAX_BYTES,
        .body = &discovery->reply.sink,
        .on_done = on_reply,
        .context = discovery,
    };
    if (!http_start(discovery->context->http, &discovery->request))
        on_reply(&discovery->request);
}

struct discovery *discovery_start(struct source_context *context, struct roster *owner,
                                  const struct discovery_config *config, void (*on_change)(void *context),
                                  void *on_change_context)
{
    struct discovery *discovery = malloc(sizeof *discovery);

    if (!discovery)
        return NULL;
    *discovery = (struct discovery){context,
                                    on_change,
                                    on_change_context,
                                    roster_ref(owner),
                                    config,
                                    .read_job = {read_files, on_files_read, &context->control_jobs},
                                    .gap_job = {write_gap, on_gap_written, &context->control_jobs}};
    release_lists(&discovery->fetched);
    spool_init(&discovery->reply, CONFIG_MAX_BYTES);
    uv_timer_init(context->loop, &discovery->timer);
    uv_timer_start(&discovery->timer, on_timer, 0, 0);
    return discovery;
}

void discovery_reconfigure(struct discovery *discovery, struct roster *owner, const struct discovery_config *config)
{
    struct roster *former = discovery->owner;
    struct error ignored;

    http_cancel(&discovery->request);
    spool_release(&discovery->reply);
    discovery->owner = roster_ref(owner);
    discovery->config = config;
    discovery->fetched_hash = 0;
    roster_unref(former);
    if (discovery->found)
        find_targets(discovery, &ignored);
    if (!discovery->read_job.is_busy)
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
    discovery->is_stopping = true;
    http_cancel(&discovery->request);
    uv_close((uv_handle_t *)&discovery->timer, on_closed);
}

#include "daemon/daemon.h"

#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/log.h"
#include "daemon/budget.h"
#include "daemon/source.h"
#include "daemon/upkeep.h"
#include "daemon/web.h"
#include "storage/reader.h"

/* After a signal to stop: when reads are cut short, and when the process ends whatever it is stuck in. */
#define STOP_CANCEL_MS 2500
#define STOP_EXIT_SECONDS 4

#define UPKEEP_EVERY_MS SECOND_MS
#define TRIM_EVERY_MS (10 * SECOND_MS)

static const int stop_signals[] = {SIGTERM, SIGINT};

struct daemon {
    const struct config *config;
    uv_loop_t loop;
    struct source_context context;
    struct source *sources;
    int64_t started_ms;
    struct chore upkeep_chore;
    struct upkeep upkeep;
    int64_t trim_due_ms; /* Monotonic. */
    struct access access;
    struct web *web; /* NULL if nothing is served. */
    uv_signal_t signals[COUNT_OF(stop_signals)];
    uv_timer_t cancel_timer;
    bool is_stopping;
};

static void prepare_process(const struct config *config)
{
    struct rlimit files;

    budget_apply(config->policy.memory_limit_bytes);
    jobs_size_pool();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGIO, SIG_IGN); /* Sent if a writer opens a file in the moment that we hold a lease on it. */
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

static const struct target_config *find_target(const struct config *config, const struct target_status *status)
{
    for (size_t i = 0; i < config->targets.count; i++) {
        const struct target_config *target = &config->targets.items[i];
        if (strcmp(target->source, status->source) == 0 && strcmp(target->origin.service, status->service) == 0 &&
            strcmp(target->origin.instance, status->instance) == 0)
            return target;
    }
    return NULL;
}

static bool register_targets(struct store *store, void *context, struct error *err)
{
    const struct daemon *daemon = context;
    const struct config *config = daemon->config;
    struct arena arena = {0};
    target_status_array known = store_find_targets(store, &arena);

    for (size_t i = 0; i < known.count; i++) {
        const struct target_status *status = &known.items[i];
        const struct target_config *target = find_target(config, status);
        if (!target)
            store_delete_target(store, status);
        else if (target->pprof && status->last_success_ms) /* A recording, in contrast, waits on disk. */
            store_add_gap(store,
                          &(struct gap){status->last_success_ms, daemon->started_ms, status->service, status->instance,
                                        NULL, GAP_NOT_RUNNING, 1, "Stackwell was not running"});
    }
    for (size_t i = 0; i < config->targets.count; i++) {
        const struct target_config *target = &config->targets.items[i];
        store_put_target(store, &(struct target_status){target->origin.service, target->origin.instance, target->source,
                                                        TARGET_STARTING});
    }
    store_put_policy(store);
    bool ok = arena_check(&arena, err);
    arena_release(&arena);
    return ok;
}

/* The store has said why, if it cannot be written. */
static int64_t keep_up(struct chore *chore)
{
    struct daemon *daemon = CONTAINER_OF(chore, struct daemon, upkeep_chore);
    struct error ignored;
    bool has_more;

    upkeep_step(&daemon->upkeep, time_now_ms(), &has_more, &ignored);
    if (time_monotonic_ms() >= daemon->trim_due_ms) {
        budget_trim();
        daemon->trim_due_ms = time_monotonic_ms() + TRIM_EVERY_MS;
    }
    return has_more ? 0 : UPKEEP_EVERY_MS;
}

static void on_cancel_timer(uv_timer_t *timer)
{
    ((struct daemon *)timer->data)->context.pipeline.cancelled = true;
}

/* Safe at any moment: each commit is whole or absent, as after kill -9. */
static void on_stop_overdue(int signal_number)
{
    static const char message[] = "warning: stopping with work unfinished\n";

    _exit(write(STDERR_FILENO, message, sizeof message - 1) < 0);
}

static void stop(struct daemon *daemon)
{
    if (daemon->is_stopping)
        return;
    daemon->is_stopping = true;
    signal(SIGALRM, on_stop_overdue);
    alarm(STOP_EXIT_SECONDS);
    if (daemon->context.pipeline.writer.store)
        store_hurry(daemon->context.pipeline.writer.store);
    daemon->context.symbolizer.cancelled = true;
    chore_stop(&daemon->upkeep_chore);
    chore_stop(&daemon->context.late_names.chore);
    if (daemon->web)
        web_stop(daemon->web);
    uv_timer_start(&daemon->cancel_timer, on_cancel_timer, STOP_CANCEL_MS, 0);
    uv_unref((uv_handle_t *)&daemon->cancel_timer);
    for (size_t i = 0; i < COUNT_OF(daemon->signals); i++)
        uv_unref((uv_handle_t *)&daemon->signals[i]);
    for (struct source *source = daemon->sources; source; source = source->next)
        source->stop(source);
    http_client_close(daemon->context.http);
}

static void on_stop_signal(uv_signal_t *handle, int signal_number)
{
    struct daemon *daemon = handle->data;

    if (!daemon->is_stopping)
        log_info("stopping");
    stop(daemon);
}

static bool start_web(struct daemon *daemon, struct error *err)
{
    const struct config *config = daemon->config;

    if (!config_serves(config))
        return true;
    daemon->web = web_start(&daemon->loop, config, &daemon->access, err);
    /* An address that nobody asked for is no reason not to collect. */
    bool is_needed = config->listen || !config->targets.count;
    if (!daemon->web && !is_needed)
        log_warning("%s; there is no page. --listen names another address", err->message);
    return daemon->web || !is_needed;
}

static bool start_sources(struct daemon *daemon, struct error *err)
{
    const struct config *config = daemon->config;
    int64_t http_targets = 0, position = 0;

    if (config->targets.count) {
        chore_start(&daemon->upkeep_chore, &daemon->context.chores, keep_up);
        late_names_start(&daemon->context.late_names, &daemon->context.chores, &daemon->context.pipeline,
                         &daemon->context.symbolizer);
    }
    for (size_t i = 0; i < config->targets.count; i++)
        http_targets += config->targets.items[i].pprof || config->targets.items[i].jfr_url;
    for (size_t i = 0; i < config->targets.count; i++) {
        const struct target_config *target = &config->targets.items[i];
        struct source *source =
            target->pprof || target->jfr_url
                ? poller_start(&daemon->context, target, target->interval_ms * position++ / MAX(http_targets, 1))
                : jfr_watcher_start(&daemon->context, target);
        if (!source)
            return error_set(err, ERROR_SYSTEM, "out of memory");
        source->next = daemon->sources;
        daemon->sources = source;
    }
    if (config->targets.count)
        log_info("stackwell %s: collecting from %zu target%s into %s", STACKWELL_VERSION, config->targets.count,
                 config->targets.count == 1 ? "" : "s", config->database);
    else
        log_info("stackwell %s: serving %s, read-only, as there are no targets", STACKWELL_VERSION, config->database);
    return true;
}

static void close_handle(uv_handle_t *handle, void *unused)
{
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

static bool run_loop(struct daemon *daemon, struct error *err)
{
    int code = uv_loop_init(&daemon->loop);

    if (code != 0)
        return error_set(err, ERROR_SYSTEM, "start the event loop: %s", uv_strerror(code));
    daemon->context.loop = &daemon->loop;
    daemon->context.decodings = (struct job_queue){&daemon->loop, JOBS_MAX_DECODINGS};
    daemon->context.listings = (struct job_queue){&daemon->loop, JOBS_MAX_LISTINGS};
    daemon->context.resolutions = (struct job_queue){&daemon->loop, JOBS_MAX_RESOLUTIONS};
    daemon->context.chores = (struct job_queue){&daemon->loop, JOBS_MAX_CHORES, MEMORY_FOR_UPKEEP};
    uv_timer_init(&daemon->loop, &daemon->cancel_timer);
    daemon->cancel_timer.data = daemon;
    daemon->context.http = http_client_open(&daemon->loop, err);

    bool ok = daemon->context.http;
    if (ok) {
        for (size_t i = 0; i < COUNT_OF(stop_signals); i++) {
            uv_signal_init(&daemon->loop, &daemon->signals[i]);
            daemon->signals[i].data = daemon;
            uv_signal_start(&daemon->signals[i], on_stop_signal, stop_signals[i]);
        }
        ok = start_web(daemon, err) && start_sources(daemon, err);
        if (!ok)
            stop(daemon);
        uv_run(&daemon->loop, UV_RUN_DEFAULT);
    }
    uv_walk(&daemon->loop, close_handle, NULL);
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++) /* A second signal must not cut the last steps short. */
        signal(stop_signals[i], SIG_IGN);
    uv_run(&daemon->loop, UV_RUN_DEFAULT);
    uv_loop_close(&daemon->loop);
    for (struct source *source = daemon->sources, *next; source; source = next) {
        next = source->next;
        feed_flush(&source->feed);
        source->destroy(source);
    }
    return ok;
}

static bool collect(struct daemon *daemon, struct error *err)
{
    const struct config *config = daemon->config;
    struct writer *writer = &daemon->context.pipeline.writer;
    struct budget budget = budget_of(config->policy.memory_limit_bytes);
    struct store_task registration = {register_targets, daemon};

    daemon->started_ms = time_now_ms();
    daemon->context.pipeline.job_bytes = budget.job_bytes;
    daemon->context.pipeline.baseline_limit_bytes = budget.baseline_bytes;
    daemon->upkeep = (struct upkeep){writer, config->database};
    if (!writer_init(writer,
                     store_open_keeper(config->database, budget.tree_bytes, &config->policy, &registration, err)))
        return false;
    symbolizer_init(&daemon->context.symbolizer, &config->symbols, true);
    bool ok = run_loop(daemon, err);
    symbolizer_close(&daemon->context.symbolizer);
    upkeep_release(&daemon->upkeep);
    writer_close(writer);
    return ok;
}

static bool browse(struct daemon *daemon, struct error *err)
{
    const char *path = daemon->config->database;
    struct reader *reader = reader_check_file(path, err) ? reader_open(path, &(struct reader_limits){0}, err) : NULL;
    bool is_readable = reader;

    reader_close(reader);
    return is_readable && run_loop(daemon, err);
}

bool daemon_run(const struct config *config, struct error *err)
{
    struct daemon daemon = {.config = config};

    prepare_process(config);
    bool ok = (!config_serves(config) || access_init(&daemon.access, config, err)) &&
              (config->targets.count ? collect(&daemon, err) : browse(&daemon, err));
    alarm(0);
    return ok;
}

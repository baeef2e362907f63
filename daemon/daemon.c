#include "daemon/daemon.h"

#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/log.h"
#include "core/threads.h"
#include "daemon/budget.h"
#include "daemon/metrics.h"
#include "daemon/reload.h"
#include "daemon/watchdog.h"
#include "exchange/protocols.h"
#include "server/server.h"
#include "storage/reader.h"

/* After a signal to stop: when reads are cut short, and when the process ends whatever it is stuck in. */
#define STOP_CANCEL_MS 2500
#define STOP_EXIT_SECONDS 4

static const int handled_signals[] = {SIGTERM, SIGINT, SIGHUP};

struct daemon {
    const struct config *config; /* As it was at the start. */
    uv_loop_t loop;
    struct collector *collector; /* NULL if it only serves. */
    struct reload reload;
    struct watchdog watchdog;
    struct access access;
    struct server *server; /* It is NULL if nothing is served. */
    uv_signal_t signals[COUNT_OF(handled_signals)];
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
    signal(SIGHUP, SIG_IGN); /* Until the loop takes it. */
    signal(SIGIO, SIG_IGN);  /* Sent if a writer opens a file in the moment that we hold a lease on it. */
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

static void on_cancel_timer(uv_timer_t *timer)
{
    ((struct daemon *)timer->data)->collector->context.pipeline.cancelled = true;
}

/* Safe at any moment: each commit is whole or absent, as after kill -9. */
static void on_stop_overdue(int signal_number)
{
    static const char message[] = "warning: stopping with work unfinished\n";

    _exit(write(STDERR_FILENO, message, sizeof message - 1) < 0);
}

static void stop(struct daemon *daemon)
{
    daemon->is_stopping = daemon->reload.is_stopping = true;
    signal(SIGALRM, on_stop_overdue);
    alarm(STOP_EXIT_SECONDS);
    watchdog_stop(&daemon->watchdog);
    if (daemon->server)
        server_stop(daemon->server);
    for (size_t i = 0; i < COUNT_OF(daemon->signals); i++)
        uv_unref((uv_handle_t *)&daemon->signals[i]);
    if (!daemon->collector)
        return;
    uv_timer_start(&daemon->cancel_timer, on_cancel_timer, STOP_CANCEL_MS, 0);
    uv_unref((uv_handle_t *)&daemon->cancel_timer);
    collector_stop(daemon->collector);
}

static void on_signal(uv_signal_t *handle, int signal_number)
{
    struct daemon *daemon = handle->data;

    if (signal_number == SIGHUP && daemon->collector) {
        reload_request(&daemon->reload);
    } else if (!daemon->is_stopping) {
        log_info("stopping");
        stop(daemon);
    }
}

static const char *why_not_alive(void *watchdog)
{
    return watchdog_is_alive(watchdog) ? NULL : "the pipeline is stuck";
}

static const char *why_not_ready(void *context)
{
    const struct watchdog *watchdog = context;

    return watchdog->storage_failure.kind ? "not storing" : NULL;
}

static void write_metrics(void *watchdog, FILE *out)
{
    metrics_write(watchdog, out);
}

/* Returns a server that listens, or NULL. */
static struct server *open_server(struct daemon *daemon, struct error *err)
{
    const struct config *config = daemon->config;
    struct server_options options = {
        .settings = &config->server,
        .access = &daemon->access,
        .database = config->database,
        .memory_limit_bytes = (size_t)config->policy.memory_limit_bytes,
        .monitor = {why_not_alive, why_not_ready, write_metrics, &daemon->watchdog},
    };
    struct server *server = server_new(&daemon->loop, &options, err);

    if (!server)
        return NULL;
    protocols_add_routes(server, daemon->collector && config->push.is_enabled ? &daemon->collector->receiver : NULL);
    if (server_start(server, err))
        return server;
    server_free(server);
    return NULL;
}

static bool start_server(struct daemon *daemon, struct error *err)
{
    const struct config *config = daemon->config;

    if (!server_is_enabled(&config->server))
        return true;
    daemon->server = open_server(daemon, err);
    if (daemon->server)
        return true;
    /* Collection goes on without the server only if nobody asked for an address and nothing else depends on it. */
    if (config->server.listen || config->push.is_enabled || !daemon->collector)
        return false;
    log_warning("%s; the web UI is not served. --listen names another address", err->message);
    return true;
}

static bool start(struct daemon *daemon, struct error *err)
{
    const struct config *config = daemon->config;

    for (size_t i = 0; i < COUNT_OF(handled_signals); i++) {
        uv_signal_init(&daemon->loop, &daemon->signals[i]);
        daemon->signals[i].data = daemon;
        uv_signal_start(&daemon->signals[i], on_signal, handled_signals[i]);
    }
    if (!start_server(daemon, err))
        return false;
    if (daemon->collector && !collector_start(daemon->collector, &daemon->loop, err))
        return false;
    if (daemon->collector)
        log_info("stackwell %s: collecting from %zu target%s%s into %s", STACKWELL_VERSION, config->targets.all.count,
                 config->targets.all.count == 1 ? "" : "s",
                 config->targets.discoveries.count ? " and those discovered" : "", config->database);
    else
        log_info("stackwell %s: serving %s, read-only, as there are no targets", STACKWELL_VERSION, config->database);
    watchdog_start(&daemon->watchdog, &daemon->loop, daemon->collector);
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
    uv_timer_init(&daemon->loop, &daemon->cancel_timer);
    daemon->cancel_timer.data = daemon;

    bool ok = start(daemon, err);
    if (!ok)
        stop(daemon);
    thread_role = THREAD_LOOP;
    uv_run(&daemon->loop, UV_RUN_DEFAULT);
    thread_role = THREAD_MAIN;
    uv_walk(&daemon->loop, close_handle, NULL);
    for (size_t i = 0; i < COUNT_OF(handled_signals); i++) /* A second signal must not cut the last steps short. */
        signal(handled_signals[i], SIG_IGN);
    uv_run(&daemon->loop, UV_RUN_DEFAULT);
    uv_loop_close(&daemon->loop);
    server_free(daemon->server);
    return ok;
}

static bool collect(struct daemon *daemon, struct config *config, struct error *err)
{
    struct collector collector;

    if (!collector_open(&collector, config, err))
        return false;
    daemon->collector = daemon->reload.collector = &collector;
    bool ok = run_loop(daemon, err);
    collector_close(&collector);
    daemon->collector = daemon->reload.collector = daemon->watchdog.collector = NULL;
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

bool daemon_run(const struct daemon_options *options, struct error *err)
{
    struct config *config = config_new(NULL, err);

    if (!config)
        return false;
    struct daemon daemon = {config, .reload = {options, .access = &daemon.access}};
    bool ok = options->load(config, options->context, err) &&
              (!server_is_enabled(&config->server) || access_init(&daemon.access, &config->server, err));
    if (ok) {
        log_show_times();
        prepare_process(config);
        ok = options->only_serves ? browse(&daemon, err) : collect(&daemon, config, err);
    }
    alarm(0);
    config_unref(config);
    return ok;
}

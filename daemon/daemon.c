/* daemon/daemon.c: the start and the end of the daemon.
 *
 * All that blocks at the start happens before the loop runs: the configuration and the token are read, and the database
 * is opened. The server starts before the collector, so that an address in use fails before anything is collected.
 *
 * A signal to stop makes each part close its handles, and the loop ends by itself when the last job has finished. Two
 * deadlines keep that short. What is left is then committed, and the database is closed. */
#include "daemon/daemon.h"

#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/log.h"
#include "core/threads.h"
#include "daemon/budget.h"
#include "daemon/metrics.h"
#include "daemon/reload.h"
#include "daemon/status.h"
#include "daemon/systemd.h"
#include "daemon/watchdog.h"
#include "exchange/protocols.h"
#include "server/server.h"
#include "storage/reader.h"

#define STOP_CANCEL_MS 2500 /* This long after a signal to stop, inputs that are still being read are cut short. */
#define STOP_EXIT_SECONDS 4 /* This long after it, the process exits, whatever it is stuck in. */

static const int handled_signals[] = {SIGTERM, SIGINT, SIGHUP};

struct daemon {
    const struct config *config; /* This is the configuration at the start, which a reload does not change. */
    uv_loop_t loop;
    struct collector *collector; /* It is NULL if the daemon only serves a database. */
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
    /* A closed socket or a file size limit must make a write fail, and not end the process. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGHUP, SIG_IGN); /* The loop handles it once it has started. */
    signal(SIGIO, SIG_IGN);  /* It comes if a writer opens a file while we hold a lease on it. */
    /* Each target needs descriptors, and the usual soft limit is only 1024. */
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

static void on_cancel_timer(uv_timer_t *timer)
{
    struct daemon *daemon = timer->data;

    daemon->collector->context.pipeline.cancelled = true;
}

/* It is safe to exit at any moment, because each commit is whole or absent, as after kill -9. This is a signal handler,
 * so it cannot use the log. */
static void on_stop_overdue(int signal_number)
{
    static const char message[] = "warning: stopping with work unfinished\n";

    _exit(write(STDERR_FILENO, message, sizeof message - 1) < 0);
}

static void stop(struct daemon *daemon)
{
    ASSERT_LOOP_THREAD();
    assert(!daemon->is_stopping);
    daemon->is_stopping = daemon->reload.is_stopping = true;
    signal(SIGALRM, on_stop_overdue);
    alarm(STOP_EXIT_SECONDS);
    watchdog_stop(&daemon->watchdog);
    if (daemon->server)
        server_stop(daemon->server);
    /* The signal handles and the timer stay active, but must not keep the loop running. */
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
    status_add_route(server, &daemon->watchdog);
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
                 config->targets.discoveries.count || config->discover.is_enabled ? " and those discovered" : "",
                 config->database);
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
    if (!ok) /* The loop runs even so, to close what has started. */
        stop(daemon);
    thread_role = THREAD_LOOP;
    uv_run(&daemon->loop, UV_RUN_DEFAULT);
    thread_role = THREAD_MAIN;
    /* Only handles that did not keep the loop running are left. A second run completes their closing. */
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

/* The database is opened once here only so that a wrong path fails at the start, and not at the first query. */
static bool serve_only(struct daemon *daemon, struct error *err)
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
    bool ok = options->load(config, options->context, err);
    if (ok && server_is_enabled(&config->server))
        ok = access_init(&daemon.access, &config->server, err);
    if (ok) {
        log_show_times();
        prepare_process(config);
        ok = options->only_serves ? serve_only(&daemon, err) : collect(&daemon, config, err);
    }
    alarm(0);
    systemd_flush();
    config_unref(config);
    return ok;
}

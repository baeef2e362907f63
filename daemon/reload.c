#include "daemon/reload.h"

#include <inttypes.h>

#include "core/log.h"
#include "daemon/watchdog.h"

static bool set_policy(struct store *store, void *policy, struct error *err)
{
    store_set_policy(store, policy);
    return true;
}

static void load(struct job *job)
{
    struct reload *reload = CONTAINER_OF(job, struct reload, job);
    const struct config *first = reload->collector->first;
    struct config *config = reload->config;

    reload->ok = reload->options->load(config, reload->options->context, &reload->error);
    if (!reload->ok)
        return;
    config_keep_fixed_settings(config, first, reload->unapplied, sizeof reload->unapplied);
    reload->ok =
        !server_is_enabled(&config->server) || access_init(&reload->new_access, &config->server, &reload->error);
    if (reload->ok && memcmp(&config->policy, &reload->collector->current->policy, sizeof config->policy) != 0)
        reload->ok =
            writer_run(&reload->collector->context.pipeline.writer, set_policy, &config->policy, &reload->error);
}

static void apply(struct job *job)
{
    struct reload *reload = CONTAINER_OF(job, struct reload, job);

    if (!reload->ok) {
        log_error("reload: %s; the configuration stays as it was", reload->error.message);
    } else if (!reload->is_stopping) {
        collector_reconfigure(reload->collector, reload->config);
        *reload->access = reload->new_access;
        if (*reload->unapplied)
            log_warning("reload: a change of %s takes effect only at a restart", reload->unapplied);
        log_info("reloaded: collecting from %zu target%s", reload->collector->targets.count,
                 reload->collector->targets.count == 1 ? "" : "s");
    }
    config_unref(reload->config);
    if (!reload->is_stopping)
        notify_systemd("READY=1");
    if (reload->is_wanted)
        reload_request(reload);
}

void reload_request(struct reload *reload)
{
    reload->is_wanted = reload->job.is_busy;
    if (reload->job.is_busy || reload->is_stopping)
        return;
    reload->config = config_new(reload->collector->first, &reload->error);
    if (!reload->config) {
        log_error("reload: out of memory");
        return;
    }
    notify_systemd("RELOADING=1\nMONOTONIC_USEC=%" PRIu64, uv_hrtime() / 1000);
    reload->job = (struct job){load, apply, &reload->collector->context.control_jobs};
    jobs_start(&reload->job);
}

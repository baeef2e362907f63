/* daemon/reload.c: a reload is a job. Its worker does all that can block or fail: it reads the configuration and the
 * token, and stores the new policy. The loop thread then switches the targets and the access rules. So a configuration
 * with a mistake changes nothing. */
#include "daemon/reload.h"

#include <inttypes.h>

#include "core/log.h"
#include "core/threads.h"
#include "daemon/systemd.h"

static bool set_policy(struct store *store, void *policy, struct error *err)
{
    store_set_policy(store, policy);
    return true;
}

/* A worker may read the collector's two configurations, because only apply() replaces one. */
static bool prepare(struct reload *reload, struct error *err)
{
    struct collector *collector = reload->collector;
    struct config *config = reload->config;

    if (!reload->options->load(config, reload->options->context, err))
        return false;
    config_keep_fixed_settings(config, collector->first, reload->unapplied, sizeof reload->unapplied);
    if (server_is_enabled(&config->server) && !access_init(&reload->new_access, &config->server, err))
        return false;
    /* The policy comes last, because it is the only step here that has an effect. */
    if (policy_equals(&config->policy, &collector->current->policy))
        return true;
    return writer_run(&collector->context.pipeline.writer, set_policy, &config->policy, err);
}

static void load(struct job *job)
{
    struct reload *reload = CONTAINER_OF(job, struct reload, job);

    ASSERT_MAY_BLOCK();
    reload->ok = prepare(reload, &reload->error);
}

static void apply(struct job *job)
{
    struct reload *reload = CONTAINER_OF(job, struct reload, job);

    ASSERT_LOOP_THREAD();
    if (!reload->ok) {
        log_error("reload: %s; the configuration stays as it was", reload->error.message);
    } else if (!reload->is_stopping) {
        collector_reconfigure(reload->collector, reload->config);
        *reload->access = reload->new_access; /* It borrows from the configuration, which the collector holds. */
        if (*reload->unapplied)
            log_warning("reload: a change of %s takes effect only at a restart", reload->unapplied);
        log_info("reloaded: collecting from %zu target%s", reload->collector->targets.count,
                 reload->collector->targets.count == 1 ? "" : "s");
    }
    config_unref(reload->config);
    if (!reload->is_stopping)
        systemd_notify("READY=1");
    if (reload->is_pending)
        reload_request(reload);
}

void reload_request(struct reload *reload)
{
    ASSERT_LOOP_THREAD();
    reload->is_pending = reload->job.is_busy;
    if (reload->job.is_busy || reload->is_stopping)
        return;
    reload->config = config_new(reload->collector->first, &reload->error);
    if (!reload->config) {
        log_error("reload: out of memory");
        return;
    }
    systemd_notify("RELOADING=1\nMONOTONIC_USEC=%" PRIu64, uv_hrtime() / 1000);
    reload->job = (struct job){load, apply, &reload->collector->context.control_jobs};
    jobs_start(&reload->job);
}

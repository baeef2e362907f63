/* daemon/metrics.c: each figure is read from the module that keeps it, at the time of the request. None of them needs
 * a query or the writer, so /metrics answers even while the database is locked. */
#include "daemon/metrics.h"

#include "core/sqlite.h"
#include "core/threads.h"
#include "server/prometheus.h"

static const struct metric target_metrics[] = {
    {"stackwell_target_up", "Whether the last collection worked in full."},
    {"stackwell_scrapes_total", "Requests to a target, or polls of its files."},
    {"stackwell_scrape_failures_total", "Requests or polls that failed."},
    {"stackwell_read_bytes_total", "Bytes of replies, or of new JFR data."},
    {"stackwell_target_lag_seconds", "Time since the last collection that worked, or since the daemon started."},
};

static void write_target(const struct collector *collector, const struct running_target *running, size_t metric,
                         FILE *out)
{
    const struct feed *feed = &running->source->feed;
    int64_t lag_ms = time_now_ms() - MAX(feed->health.last_success_ms, collector->started_ms);
    /* These are in the order of target_metrics. */
    const double values[COUNT_OF(target_metrics)] = {
        strcmp(feed->health.state, TARGET_UP) == 0,
        (double)feed->tries,
        (double)feed->failures,
        (double)feed->read_bytes,
        (double)MAX(lag_ms, 0) / SECOND_MS,
    };
    const struct metric_label labels[] = {
        {"service", feed->origin.service},
        {"target_instance", feed->origin.instance}, /* Prometheus would rename a label called "instance". */
        {"source", running->target->source},
    };

    prometheus_write_sample(out, &target_metrics[metric], labels, COUNT_OF(labels), values[metric]);
}

static void write_targets(const struct collector *collector, FILE *out)
{
    for (size_t i = 0; i < COUNT_OF(target_metrics); i++) {
        prometheus_write_heading(out, &target_metrics[i]);
        for (const struct running_target *running = collector->targets.first; running; running = running->next)
            if (!running->is_retiring)
                write_target(collector, running, i, out);
    }
}

static void write_queues(const struct collector *collector, FILE *out)
{
    static const struct metric depth = {"stackwell_queue_depth", "Jobs that wait for a thread."};
    const struct source_context *context = &collector->context;
    const struct {
        const char *name;
        const struct job_queue *queue;
    } queues[] = {{"decoding", &context->decodings},
                  {"listing", &context->listings},
                  {"symbols", &context->resolutions},
                  {"push", &collector->receiver.queue}};

    prometheus_write_heading(out, &depth);
    for (size_t i = 0; i < COUNT_OF(queues); i++)
        prometheus_write_sample(out, &depth, &(struct metric_label){"queue", queues[i].name}, 1,
                                (double)queues[i].queue->waiting);
}

static void write_requests(const struct request_slots *slots, FILE *out)
{
    prometheus_write_single(out, "stackwell_requests_in_flight",
                            "Requests to targets that are under way, or whose replies are not stored yet.",
                            (double)slots->held_count);
    prometheus_write_single(out, "stackwell_requests_limit", "The most requests that may be in flight.",
                            (double)slots->limit);
    prometheus_write_single(out, "stackwell_requests_waiting", "Requests that are due, and wait for a slot.",
                            (double)slots->waiting_count);
}

static const struct metric forward_metrics[] = {
    {"stackwell_forward_up", "Whether the last try to forward worked."},
    {"stackwell_forward_backlog_windows", "Windows that are still to be sent."},
    {"stackwell_forward_sent_bytes_total", "Bytes of the requests that the destination accepted."},
};

static void write_forwards(const struct collector *collector, FILE *out)
{
    for (size_t i = 0; i < COUNT_OF(forward_metrics); i++) {
        prometheus_write_heading(out, &forward_metrics[i]);
        for (size_t j = 0; j < collector->first->forwards.count; j++) {
            const struct forwarder *forwarder = &collector->forwarders[j];
            /* These are in the order of forward_metrics. */
            const double values[COUNT_OF(forward_metrics)] = {!forwarder->is_failing, (double)forwarder->backlog,
                                                              (double)forwarder->sent_bytes};
            struct metric_label label = {"destination", forwarder->config->name};
            prometheus_write_sample(out, &forward_metrics[i], &label, 1, values[i]);
        }
    }
}

static void write_pushes(const struct receiver *receiver, FILE *out)
{
    prometheus_write_single(out, "stackwell_pushes_total", "Pushes that were accepted.",
                            (double)receiver->accepted_count);
    prometheus_write_single(out, "stackwell_pushed_bytes_total", "Bytes of the pushes that were accepted.",
                            (double)receiver->accepted_bytes);
    prometheus_write_single(out, "stackwell_pushes_refused_total", "Pushes that were refused.",
                            (double)receiver->refused_count);
}

static void write_gaps(const struct collector *collector, FILE *out)
{
    static const struct metric gaps = {"stackwell_gaps_total",
                                       "Incidents that were recorded as gaps, or that lengthened one."};

    prometheus_write_heading(out, &gaps);
    for (size_t i = 0; i < GAP_REASON_COUNT; i++)
        prometheus_write_sample(out, &gaps, &(struct metric_label){"reason", gap_reasons[i]}, 1,
                                (double)store_gap_count(collector->context.pipeline.writer.store, i));
}

void metrics_write(const struct watchdog *watchdog, FILE *out)
{
    const struct collector *collector = watchdog->collector;
    size_t resident_bytes = 0;

    ASSERT_LOOP_THREAD();
    uv_resident_set_memory(&resident_bytes);
    prometheus_write_single(out, "process_resident_memory_bytes", "Resident memory.", (double)resident_bytes);
    prometheus_write_single(out, "stackwell_memory_bytes", "Memory in use that counts towards memory_limit.",
                            (double)memory_used_bytes());
    prometheus_write_single(out, "stackwell_longest_stall_seconds", "The longest turn of the event loop.",
                            (double)watchdog->longest_turn_ns / 1e9);
    if (!collector)
        return;
    prometheus_write_single(out, "stackwell_memory_limit_bytes", "The setting memory_limit.",
                            (double)collector->first->policy.memory_limit_bytes);
    prometheus_write_single(out, "stackwell_disk_bytes", "The database with its side files.",
                            (double)database_file_bytes(collector->first->database));
    prometheus_write_single(out, "stackwell_disk_limit_bytes", "The setting max_size.",
                            (double)collector->current->policy.max_size_bytes);
    prometheus_write_single(out, "stackwell_storing", "Whether the database can be written.",
                            !watchdog->storage_failure.kind);
    prometheus_write_single(out, "stackwell_retention_lag_seconds",
                            "How far retention lags behind a clock that has jumped.",
                            (double)collector->clock.lag_ms / SECOND_MS);
    write_pushes(&collector->receiver, out);
    write_forwards(collector, out);
    write_queues(collector, out);
    write_requests(&collector->context.request_slots, out);
    write_targets(collector, out);
    write_gaps(collector, out);
}

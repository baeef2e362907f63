#include "daemon/metrics.h"

#include "core/sqlite.h"
#include "core/text.h"

static void write_heading(FILE *out, const char *name, const char *help)
{
    fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name,
            text_ends_with(name, "_total") ? "counter" : "gauge");
}

static void write_single(FILE *out, const char *name, const char *help, double value)
{
    write_heading(out, name, help);
    fprintf(out, "%s %.15g\n", name, value);
}

static void write_label(FILE *out, const char *before, const char *value)
{
    fprintf(out, "%s=\"", before);
    for (struct bytes text = bytes_of(value); text.size;) {
        struct bytes character = text_take_printable(&text);
        fprintf(out, "%s%.*s", *character.data == '"' || *character.data == '\\' ? "\\" : "", (int)character.size,
                character.data);
    }
    fputc('"', out);
}

static const char *const target_metrics[][2] = {
    {"stackwell_target_up", "Whether the last collection worked in full."},
    {"stackwell_scrapes_total", "Requests to a target, or polls of its files."},
    {"stackwell_scrape_failures_total", "Those that failed."},
    {"stackwell_read_bytes_total", "Bytes of replies, or of new JFR data."},
    {"stackwell_target_lag_seconds", "Time since the last collection that worked, or since the daemon started."},
};

static void write_targets(const struct collector *collector, FILE *out)
{
    for (size_t i = 0; i < COUNT_OF(target_metrics); i++) {
        write_heading(out, target_metrics[i][0], target_metrics[i][1]);
        for (const struct running_target *running = collector->targets.first; running; running = running->next) {
            const struct feed *feed = &running->source->feed;
            const double values[COUNT_OF(target_metrics)] = {
                strcmp(feed->health.state, TARGET_UP) == 0, (double)feed->tries, (double)feed->failures,
                (double)feed->read_bytes,
                (double)MAX(time_now_ms() - MAX(feed->health.last_success_ms, collector->started_ms), 0) / 1000};
            if (running->is_retiring)
                continue;
            /* Prometheus would rename a label called "instance". */
            fputs(target_metrics[i][0], out);
            write_label(out, "{service", feed->origin.service);
            write_label(out, ",target_instance", feed->origin.instance);
            write_label(out, ",source", running->target->source);
            fprintf(out, "} %.15g\n", values[i]);
        }
    }
}

static void write_queues(const struct collector *collector, FILE *out)
{
    const struct source_context *context = &collector->context;
    const struct {
        const char *name;
        const struct job_queue *queue;
    } queues[] = {{"decoding", &context->decodings},
                  {"listing", &context->listings},
                  {"symbols", &context->resolutions},
                  {"push", &collector->receiver.queue}};

    write_heading(out, "stackwell_queue_depth", "Jobs that wait for a thread.");
    for (size_t i = 0; i < COUNT_OF(queues); i++)
        fprintf(out, "stackwell_queue_depth{queue=\"%s\"} %zu\n", queues[i].name, queues[i].queue->waiting);
}

static const char *const forward_metrics[][2] = {
    {"stackwell_forward_up", "Whether the last try to forward worked."},
    {"stackwell_forward_backlog_windows", "Windows that are still to be sent."},
    {"stackwell_forward_sent_bytes_total", "Bytes of the requests that were taken."},
};

static void write_forwards(const struct collector *collector, FILE *out)
{
    size_t count = collector->first->forwards.count;

    for (size_t i = 0; i < COUNT_OF(forward_metrics); i++) {
        write_heading(out, forward_metrics[i][0], forward_metrics[i][1]);
        for (const struct forwarder *forwarder = collector->forwarders; forwarder < collector->forwarders + count;
             forwarder++) {
            const double values[COUNT_OF(forward_metrics)] = {!forwarder->is_failing, (double)forwarder->backlog,
                                                              (double)forwarder->sent_bytes};
            fputs(forward_metrics[i][0], out);
            write_label(out, "{destination", forwarder->config->name);
            fprintf(out, "} %.15g\n", values[i]);
        }
    }
}

void metrics_write(const struct watchdog *watchdog, FILE *out)
{
    const struct collector *collector = watchdog->collector;
    size_t resident_bytes = 0;

    uv_resident_set_memory(&resident_bytes);
    write_single(out, "process_resident_memory_bytes", "Resident memory.", (double)resident_bytes);
    write_single(out, "stackwell_memory_bytes", "Memory in use of that which memory_limit shares out.",
                 (double)memory_used_bytes());
    write_single(out, "stackwell_longest_stall_seconds", "The longest turn of the event loop.",
                 (double)watchdog->longest_turn_ns / 1e9);
    if (!collector)
        return;
    write_single(out, "stackwell_memory_limit_bytes", "The setting memory_limit.",
                 (double)collector->first->policy.memory_limit_bytes);
    write_single(out, "stackwell_disk_bytes", "The database with its side files.",
                 (double)database_file_bytes(collector->first->database));
    write_single(out, "stackwell_disk_limit_bytes", "The setting max_size.",
                 (double)collector->current->policy.max_size_bytes);
    write_single(out, "stackwell_storing", "Whether the database can be written.", !watchdog->storage_failure.kind);
    write_single(out, "stackwell_pushes_total", "Pushes that were taken.", (double)collector->receiver.taken_count);
    write_single(out, "stackwell_pushed_bytes_total", "Their bytes.", (double)collector->receiver.taken_bytes);
    write_single(out, "stackwell_pushes_refused_total", "Pushes that were refused.",
                 (double)collector->receiver.refused_count);
    write_forwards(collector, out);
    write_queues(collector, out);
    write_targets(collector, out);
    write_heading(out, "stackwell_gaps_total", "Incidents that were recorded as gaps, or that lengthened one.");
    for (size_t i = 0; i < GAP_REASON_COUNT; i++)
        fprintf(out, "stackwell_gaps_total{reason=\"%s\"} %zu\n", gap_reasons[i],
                store_gap_count(collector->context.pipeline.writer.store, i));
}

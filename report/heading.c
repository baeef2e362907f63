#include "report/heading.h"

#include <inttypes.h>

#include "core/text.h"

#define MAX_NAMED_SERVICES 4

struct time_range heading_range(const struct summary *summary)
{
    struct time_range asked = summary->scope->selection->range, data = summary->scope->extent;
    const struct coverage *observed = &summary->coverage;

    if (observed->spans.count) {
        data.from_ms = MIN(data.from_ms, observed->spans.items[0].from_ms);
        data.to_ms = MAX(data.to_ms, observed->spans.items[observed->spans.count - 1].to_ms);
    }
    return (struct time_range){asked.from_ms > TIME_MIN_MS ? asked.from_ms : data.from_ms,
                               asked.to_ms < TIME_MAX_MS ? asked.to_ms : data.to_ms};
}

const char *heading_rate(const struct summary *summary, double *rate)
{
    const struct scope *scope = summary->scope;
    double seconds = (double)summary->observed_ms / 1000;

    if (scope->kind != KIND_DELTA || summary->observed_ms == 0)
        return NULL;
    if (summary->has_time || strcmp(scope->unit, UNIT_NS) == 0) {
        *rate = (summary->has_time ? (double)summary->total_ns : (double)summary->total) / 1e9 / seconds;
        return strcmp(scope->filter.event, EVENT_CPU) == 0 ? "cores" : "s/s";
    }
    *rate = (double)summary->total / seconds;
    return strcmp(scope->unit, UNIT_BYTES) == 0 ? "bytes/s" : "/s";
}

static void write_selection(const struct summary *summary, FILE *out)
{
    const struct scope *scope = summary->scope;

    text_print(out, scope->filter.event, 0);
    if (scope->service_count > MAX_NAMED_SERVICES) {
        fprintf(out, " of %zu services", scope->service_count);
    } else if (scope->service_count) {
        fputs(" of ", out);
        text_print(out, scope->services, 0);
    }
    struct time_range range = heading_range(summary);
    if (scope->kind != KIND_DELTA && scope->extent.to_ms - scope->extent.from_ms == 0)
        fprintf(out, ", at %s %s\n", time_label(scope->extent.to_ms).text, time_zone_label(scope->extent.to_ms).text);
    else
        fprintf(out, ", %s\n", time_range_label(range).text);
}

static void write_total(const struct summary *summary, const char *unit, FILE *out)
{
    static const char *const titles[KIND_COUNT] = {"Total", "Mean", "Total since the process started"};
    const struct scope *scope = summary->scope;
    double rate;
    const char *rate_unit = heading_rate(summary, &rate);

    fprintf(out, "%s: %s", titles[scope->kind], unit_label((double)summary->total, scope->unit, unit).text);
    if (!unit_find(scope->unit) && strcmp(scope->unit, "count") != 0 && scope->kind == KIND_DELTA) {
        fputc(' ', out);
        text_print(out, scope->unit, 0);
    }
    if (summary->has_time)
        fprintf(out, " = %s", unit_label((double)summary->total_ns, UNIT_NS, "auto").text);
    if (rate_unit && strcmp(rate_unit, "bytes/s") == 0)
        fprintf(out, ", %s/s", unit_label(rate, UNIT_BYTES, "auto").text);
    else if (rate_unit)
        fprintf(out, rate < 100 ? ", %.3g%s%s" : ", %.0f%s%s", rate, *rate_unit == '/' ? "" : " ", rate_unit);
}

void heading_write(const struct summary *summary, const char *unit, FILE *out)
{
    struct time_range range = heading_range(summary);
    /* A row counts whole if it ends in the range, so more than the range can have been observed. */
    int64_t range_ms = MAX(range.to_ms - range.from_ms, summary->observed_ms);

    write_selection(summary, out);
    write_total(summary, unit, out);
    if (summary->observed_ms)
        fprintf(out, "; observed for %s (%.0f%% of the range)", duration_label(summary->observed_ms).text,
                100.0 * (double)summary->observed_ms / (double)range_ms);
    fputc('\n', out);
}

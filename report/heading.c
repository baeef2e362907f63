/* report/heading.c: builds headings from a scope, which says what was selected, and an observation, which says when it
 * was watched. A line grows clause by clause in an arena, where a failure shows. */
#include "report/heading.h"

#include <inttypes.h>

#include "core/text.h"
#include "query/process_facts.h"

#define MAX_NAMED_SERVICES 4 /* With more services, the title gives only their number. */

struct time_range heading_range(const struct scope *scope, const struct observation *observation)
{
    struct time_range asked = scope->selection->range, data = scope->extent;

    if (observation->observed_ms)
        data = time_range_join(data, observation->extent);
    if (time_range_is_inverted(data)) /* There is no data. */
        data.from_ms = data.to_ms = asked.to_ms < TIME_MAX_MS ? asked.to_ms : MAX(asked.from_ms, 0);
    return (struct time_range){asked.from_ms > TIME_MIN_MS ? asked.from_ms : data.from_ms,
                               asked.to_ms < TIME_MAX_MS ? asked.to_ms : data.to_ms};
}

const char *heading_title(const struct scope *scope, const struct observation *observation, struct arena *arena)
{
    struct time_range range = heading_range(scope, observation);
    const char *services = scope->service_count > MAX_NAMED_SERVICES
                               ? arena_printf(arena, "%zu services", scope->service_count)
                               : scope->services;
    const char *time = range.from_ms == range.to_ms ? arena_printf(arena, "at %s %s", time_label(range.to_ms).text,
                                                                   time_zone_label(range.to_ms).text)
                                                    : arena_printf(arena, "%s", time_range_label(range).text);

    return arena_printf(arena, "%s%s%s%s, %s", scope->filter.event, scope->selection->use_counts ? " counts" : "",
                        *services ? " of " : "", services, time);
}

/* Sets `rate`, and returns its unit per second. Returns NULL if the walk has no rate. */
static const char *find_rate(const struct walk *walk, double *rate)
{
    if (walk->scope->kind != KIND_DELTA || !walk->observation.observed_ms)
        return NULL;
    *rate = walk->observation.rate;
    return scope_rate_unit(walk->scope);
}

const char *heading_total(const struct walk *walk, const struct output *output)
{
    static const char *const titles[KIND_COUNT] = {"Total", "Mean over time", "Total since the process started"};
    const struct scope *scope = walk->scope;
    struct arena *arena = walk_arena(walk);
    struct time_range range = heading_range(scope, &walk->observation);
    int64_t observed_ms = walk->observation.observed_ms;
    double rate;
    const char *rate_unit = find_rate(walk, &rate);
    const char *line =
        arena_printf(arena, "%s: %s", titles[scope->kind], output_label(output, scope->unit, walk->total.value).text);

    if (!unit_find(scope->unit) && strcmp(scope->unit, "count") != 0 && scope->kind == KIND_DELTA)
        line = arena_printf(arena, "%s %s", line, scope->unit);
    if (scope->is_also_time)
        line = arena_printf(arena, "%s = %s", line, unit_label(walk->total_ns, UNIT_NS, "auto").text);
    if (scope->facts && scope->facts->is_thread_time)
        line = arena_printf(arena, "%s of sampled thread time", line);
    if (rate_unit)
        line = arena_printf(arena, "%s, %s", line, output_rate_label(scope, rate).text);
    if (output->mean)
        line = arena_printf(arena, "%s; mean of %" PRId64 " samples: %s", line, walk->total.count,
                            output_label(output, scope->unit, output_value(output, walk->absolute_total)).text);
    /* A row counts whole if it ends in the range, so more than the range can have been observed. */
    if (observed_ms)
        line = arena_printf(arena, "%s; observed for %s (%.0f%% of the range)", line, duration_label(observed_ms).text,
                            100.0 * (double)observed_ms / (double)MAX(range.to_ms - range.from_ms, observed_ms));
    return line;
}

void heading_write_remarks(const struct scope *scope, const char *indent, FILE *out)
{
    for (size_t i = 0; i < scope->remarks.count; i++) {
        fputs(indent, out);
        text_print(out, scope->remarks.items[i], 0);
        fputc('\n', out);
    }
}

void heading_write_text(const struct walk *walk, const struct output *output)
{
    text_print(output->out, heading_title(walk->scope, &walk->observation, walk_arena(walk)), 0);
    fputc('\n', output->out);
    text_print(output->out, heading_total(walk, output), 0);
    fputc('\n', output->out);
    heading_write_remarks(walk->scope, "", output->out);
}

static void write_json_amount(struct json_writer *json, const char *key, bool is_known, int64_t amount)
{
    if (is_known)
        json_write_integer(json, key, amount);
    else
        json_write_null(json, key);
}

static void write_json_facts(struct json_writer *json, const struct scope *scope)
{
    static const struct process_facts none;
    const struct process_facts *facts = scope->facts ? scope->facts : &none;
    bool is_whole = facts->has_process_cpu && !facts->lacks_processes;

    json_write_bool(json, "sampled_thread_time", facts->is_thread_time);
    write_json_amount(json, "process_cpu_ns", is_whole, facts->process_cpu.in_rows_ns);
    write_json_amount(json, "gc_cpu_ns", is_whole && facts->has_gc_cpu, facts->gc_cpu.in_rows_ns);
    write_json_amount(json, "gc_pause_ns", facts->pause_count, facts->paused_ns);
    json_open_object(json, "thresholds_ns");
    for (size_t i = 0; i < THRESHOLD_EVENT_COUNT; i++)
        if (facts->settings.thresholds_ns[i] && event_list_has(scope->filter.event, threshold_events[i]))
            json_write_integer(json, threshold_events[i], facts->settings.thresholds_ns[i]);
    json_close_object(json);
    json_open_array(json, "remarks");
    for (size_t i = 0; i < scope->remarks.count; i++)
        json_write_string(json, NULL, scope->remarks.items[i]);
    json_close_array(json);
}

void heading_write_scope_json(struct json_writer *json, const struct scope *scope,
                              const struct observation *observation, const struct output *output)
{
    struct time_range range = heading_range(scope, observation);

    json_write_string(json, "event", scope->filter.event);
    json_write_string(json, "kind", kind_names[scope->kind]);
    json_write_string(json, "unit", output_unit(output, scope->unit));
    json_write_string(json, "note", *scope->note ? scope->note : NULL);
    json_write_number(json, "from", output_time(range.from_ms).text);
    json_write_number(json, "to", output_time(range.to_ms).text);
    json_write_number(json, "observed_seconds", output_time(observation->observed_ms).text);
    write_json_facts(json, scope);
}

void heading_write_json(struct json_writer *json, const struct walk *walk, const struct output *output)
{
    const struct scope *scope = walk->scope;
    double rate;
    const char *rate_unit = find_rate(walk, &rate);

    heading_write_scope_json(json, scope, &walk->observation, output);
    json_write_number(json, "total", output_number(output, scope->unit, walk->total.value).text);
    json_write_integer(json, "samples", walk->total.count);
    if (rate_unit)
        json_write_real(json, "rate", output_rate(rate_unit, rate), 6);
    else
        json_write_null(json, "rate");
    json_write_string(json, "rate_unit", rate_unit ? output_rate_unit(scope) : NULL);
}
